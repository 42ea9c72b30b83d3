#include "plan.hpp"

#include <limits>
#include <utility>

#include "failure.hpp"

namespace onward::mpiexec {
namespace {

constexpr std::string_view plan_format = "onward-plan-1";

// Each field ends with a full stop: numbers are decimal, and strings hexadecimal.
struct plan_writer {
  template <class Number>
  void number(const Number& value, int /*lowest*/, int /*highest*/) {
    text += std::to_string(static_cast<int>(value)) + '.';
  }
  void string(const std::string& value) { text += detail::pmi::encode(value) + '.'; }
  template <class List>
  void length(const List& list, int /*lowest*/) {
    number(list.size(), 0, 0);
  }

  std::string text;
};

struct plan_reader {
  [[noreturn]] static void reject() {
    throw failure("the job's plan is damaged; install the same version of Onward on every host",
                  exit_status::failed);
  }
  std::string_view field() {
    const std::size_t end = text.find('.');
    if (end == std::string_view::npos) reject();
    return std::exchange(text, text.substr(end + 1)).substr(0, end);
  }
  template <class Number>
  void number(Number& value, int lowest, int highest) {
    const auto read = to_int(field());
    if (!read || *read < lowest || *read > highest) reject();
    value = static_cast<Number>(*read);
  }
  void string(std::string& value) {
    auto read = detail::pmi::decode(field());
    if (!read) reject();
    value = std::move(*read);
  }
  template <class List>
  void length(List& list, int lowest) {
    std::size_t size = 0;
    number(size, lowest, static_cast<int>(text.size()));
    list.resize(size);
  }

  std::string_view text;
};

// The one description of the format, for both directions.
template <class Archive, class Plan>
void transfer(Archive& archive, Plan& plan) {
  const auto strings = [&](auto& list, int fewest) {
    archive.length(list, fewest);
    for (auto& item : list) archive.string(item);
  };
  auto& settings = plan.settings;
  archive.number(settings.bind_to, 0, static_cast<int>(binding_unit::package));
  archive.number(settings.units_per_rank, 1, max_ranks);
  archive.number(settings.report_bindings, 0, 1);
  archive.number(settings.label_output, 0, 1);
  archive.number(settings.redirect_mpi, 0, 1);
  archive.number(settings.stdin_rank, -1, max_ranks);
  archive.number(settings.timeout_seconds, 0, std::numeric_limits<int>::max());
  archive.string(settings.prefix);
  archive.length(plan.programs, 1);
  for (auto& each : plan.programs) {
    strings(each.arguments, 1);
    strings(each.variables, 0);
    archive.string(each.directory);
    archive.string(each.search_path);
  }
  strings(plan.hosts, 1);
}

}  // namespace

std::string encode_plan(const job_plan& plan) {
  plan_writer writer{std::string(plan_format) + '.'};
  transfer(writer, plan);
  // Seats go as runs, so that the text grows with the hosts and not with the ranks.
  for (auto run = plan.seats.begin(); run != plan.seats.end();) {
    const auto end = std::find_if(run, plan.seats.end(), [&](seat next) { return next != *run; });
    for (const int value : {run->program, run->host, static_cast<int>(end - run)}) {
      writer.number(value, 0, 0);
    }
    run = end;
  }
  return writer.text;
}

job_plan decode_plan(std::string_view text) {
  plan_reader reader{text};
  if (reader.field() != plan_format) plan_reader::reject();
  job_plan plan;
  transfer(reader, plan);
  do {
    seat next;
    std::size_t count = 0;
    reader.number(next.program, 0, static_cast<int>(plan.programs.size()) - 1);
    reader.number(next.host, 0, static_cast<int>(plan.hosts.size()) - 1);
    reader.number(count, 1, max_ranks - static_cast<int>(plan.seats.size()));
    plan.seats.insert(plan.seats.end(), count, next);
  } while (!reader.text.empty());
  return plan;
}

}  // namespace onward::mpiexec
