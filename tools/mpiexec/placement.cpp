#include "placement.hpp"

#include <array>
#include <deque>
#include <memory>

#include <fmt/format.h>

#include "binding.hpp"
#include "failure.hpp"

namespace onward::mpiexec {
namespace {

// A rank in the order of mapping, before it has its number.
struct mapped_rank {
  int program;
  std::string host;
  int turn = 0;  // The host's place among those of the program; or the rank's line in a file.
  int object = 0;
  int on_host = 0;  // How many of the program's ranks came to the host before it.
  int on_object = 0;
  int bound_as = 0;  // Its place in the host's binder.
};

words names_of(const host_list& hosts) {
  words names;
  for (const host_entry& host : hosts) names.push_back(host.name);
  return names;
}

// I_MPI_PIN_ORDER, in terms of mapping and ranking. Equal shares are bunched already.
void spread_over_sockets(layout& shape) {
  const bool scatter = shape.order == socket_order::scatter;
  const binding how = shape.bind.value_or(binding{});
  if (!scatter && !(shape.order == socket_order::bunch && how.to == binding::way::objects)) return;
  mapping map = shape.map.value_or(mapping{});
  if (map.object != level::host || map.by == mapping::way::pattern) return;
  map.object = level::package;
  shape.map = map;
  if (scatter && !shape.rank && map.by == mapping::way::slot) shape.rank = {ranking::way::slot};
  shape.bind = how;
}

std::array<int, 3> rank_order(const mapped_rank& rank, ranking::way by) {
  switch (by) {
    case ranking::way::slot:
      return {rank.turn, rank.on_host, 0};
    case ranking::way::node:
      return {rank.on_host, rank.turn, 0};
    case ranking::way::fill:
      return {rank.turn, rank.object, rank.on_host};
    case ranking::way::span:
      return {rank.on_object, rank.turn, rank.object};
    case ranking::way::object:
      return {rank.turn, rank.on_object, rank.object};
  }
  return {};
}

ranking::way ranking_of(const layout& shape) {
  if (shape.rank) return shape.rank->by;
  const mapping::way by = shape.map.value_or(mapping{}).by;
  return by == mapping::way::node   ? ranking::way::node
         : by == mapping::way::span ? ranking::way::span
                                    : ranking::way::fill;
}

class placer {
 public:
  placer(const options& job, const host_list& default_hosts, const surveyor& survey,
         host_loads loads)
      : job_(job), default_hosts_(default_hosts), survey_(survey), loads_(std::move(loads)) {}

  job_plan place() {
    job_plan plan;
    plan.settings = job_.settings;
    std::vector<std::size_t> starts{0};
    for (const program_request& part : job_.programs) {
      map_program(part, static_cast<int>(plan.programs.size()));
      starts.push_back(ranks_.size());
      words& variables = plan.programs.emplace_back(part.what).variables;
      variables.insert(variables.begin(), job_.variables.begin(), job_.variables.end());
    }
    survey_used_hosts();
    for (std::size_t i = 0; i < job_.programs.size(); ++i) {
      layout shape = layout_of(job_, job_.programs[i]);
      if (job_.skip_binding) shape.bind = {binding::way::none};
      bind_and_rank(shape, starts[i], starts[i + 1]);
    }
    plan.notes = notes_;
    for (host_binder& binder : binders_) binder.finish(plan.notes);
    if (differs_from_hydra()) {
      plan.notes.emplace_back(
          "each host gets consecutive ranks; for Hydra's order, which goes "
          "round the hosts, add --map-by cycle");
    }
    std::map<std::string, int> numbers;
    for (const mapped_rank& rank : ranks_) {
      const auto [number, is_new] = numbers.emplace(rank.host, plan.hosts.size());
      if (is_new) plan.hosts.push_back(rank.host);
      plan.seats.push_back(
          {rank.program, number->second, binder_of_.at(rank.host)->cpus_of(rank.bound_as)});
    }
    return plan;
  }

 private:
  // Of several programs, only the last may take all that is left.
  int count_for(const program_request& part, int room) const {
    const bool fills = &part == &job_.programs.back() || !part.hosts.empty();
    const int count = part.ranks.value_or(fills ? std::max(room, 1) : 1);
    if (count > max_ranks - std::ssize(ranks_)) {
      throw failure(fmt::format("a job has at most {} ranks; check the counts", max_ranks));
    }
    return count;
  }

  void map_program(const program_request& part, int number) {
    const layout shape = layout_of(job_, part);
    const mapping map = shape.map.value_or(mapping{});
    if (!job_.rank_file.empty() || map.by == mapping::way::sequence) {
      return follow_lines(part, number);
    }

    host_list hosts = hosts_for(part, job_, default_hosts_);
    if (hosts.empty()) throw failure("no host is left that has slots; name another");
    if (part.hosts.empty() && !job_.programs[0].hosts.empty() && job_.hosts.empty() &&
        names_of(hosts) == words{"localhost"}) {
      notes_.push_back(part.what.arguments[0] +
                       " runs on this host, as -host is for one program; -hosts is for all");
    }
    const std::vector<int> objects = count_objects(hosts, map);
    std::vector<int> strides(hosts.size(), map.by == mapping::way::node ? 1 : max_ranks);
    for (std::size_t i = 0; i < hosts.size(); ++i) {
      host_entry& host = hosts[i];
      if (map.by == mapping::way::span) strides[i] = objects[i];
      if (map.by == mapping::way::pattern) {
        // A program's own pattern is laid over the ranks of those before it.
        const long before = part.shape.map ? loads_[host.name] : 0;
        host.slots = std::min<long>(before + long{map.per_object} * objects[i], host.max_slots);
      } else if (part.ranks_per_host) {
        host.slots = std::min(loads_[host.name] + host.slots, host.max_slots);
      } else if (shape.cpu_set && !job_.ranks_per_host) {
        host.slots = std::min<int>(host.slots, std::ssize(*shape.cpu_set));
      }
    }
    const int width = shape.cpus_per_rank.value_or(0);
    const bool is_counted = map.by == mapping::way::pattern || job_.ranks_per_host;
    if (width > 0 && !is_counted) hosts = limited_by_cpus(hosts, shape, width, part.ranks);
    const int room = free_slots(hosts, loads_);
    const int count = count_for(part, room);
    // Hydra goes round the hosts again, where Open MPI refuses.
    const bool is_limit =
        map.by == mapping::way::pattern || (job_.ranks_per_host && !job_.hydra_hosts);
    if (is_limit && count > room) {
      notes_.push_back(fmt::format(
          "the count for each host or object places {} of {} ranks; the rest are spread evenly",
          room, count));
    }
    if (map.by == mapping::way::cycle) return go_round_lines(part, number, count);
    for (const std::size_t i : choose_hosts(hosts, strides, count, job_, loads_)) {
      ranks_.push_back({number, hosts[i].name, static_cast<int>(i)});
      cpus_taken_[hosts[i].name] += std::max(width, 1);
    }
  }

  // Under PE=N, a host is full when its CPUs run out, whatever its slots. Of a given count of
  // ranks, one straddles sockets only if they fit in no other way. Failing that, the slots alone
  // decide.
  host_list limited_by_cpus(const host_list& hosts, const layout& shape, int width,
                            std::optional<int> count) {
    const std::vector<const topology*> found = survey_(names_of(hosts));
    const level mapped = shape.map.value_or(mapping{}).object;
    const bool to_regions = mapped > level::core && mapped != level::host;
    for (const level within : {to_regions ? mapped : level::package, level::host}) {
      if (!count && within != level::host) continue;
      host_list limited = hosts;
      for (std::size_t i = 0; i < hosts.size(); ++i) {
        const std::string& name = hosts[i].name;
        const long left = host_binder(name, *found[i]).capacity(shape, width, within) -
                          (cpus_taken_[name] + width - 1) / width;
        limited[i].slots = std::min<long>(hosts[i].slots, loads_[name] + std::max(left, 0L));
      }
      if (free_slots(limited, loads_) >= count.value_or(1)) return limited;
    }
    return hosts;
  }

  void go_round_lines(const program_request& part, int number, int count) {
    const host_list& all = part.hosts.empty() ? lines_for(part, job_, default_hosts_) : part.hosts;
    const std::size_t first = part.hosts.empty() ? ranks_.size() : 0;
    const words hosts = cycle_through(without_barred(all, job_), part, job_, first + count);
    for (std::size_t turn = first; turn != hosts.size(); ++turn) {
      ++loads_[hosts[turn]];
      ranks_.push_back({number, hosts[turn], static_cast<int>(turn)});
    }
  }

  // For a line that was written for Hydra, and leaves the order to it.
  bool differs_from_hydra() const {
    const auto chooses = [this](const program_request& part) {
      const layout shape = layout_of(job_, part);
      return shape.map || shape.rank || !part.hosts.empty() || part.ranks_per_host;
    };
    if (!job_.hydra_hosts || !job_.rank_file.empty() ||
        std::ranges::any_of(job_.programs, chooses)) {
      return false;
    }
    const host_list lines = without_barred(lines_for({}, job_, default_hosts_), job_);
    return !std::ranges::equal(cycle_through(lines, {}, job_, ranks_.size()), ranks_, {}, {},
                               &mapped_rank::host);
  }

  // To survey a host is to start its agent, which a host without ranks can often do without.
  std::vector<int> count_objects(const host_list& hosts, const mapping& map) const {
    std::vector<int> counts(hosts.size(), 1);
    const bool needed = map.by == mapping::way::pattern || map.by == mapping::way::span;
    if (map.object == level::host || !needed) return counts;
    std::ranges::transform(survey_(names_of(hosts)), counts.begin(),
                           [&](const topology* host) { return host->at(map.object).size(); });
    return counts;
  }

  // A rank file, or a host file that is read as a sequence, has a line for each rank.
  void follow_lines(const program_request& part, int number) {
    const bool by_rank = !job_.rank_file.empty();
    const host_list& all = part.hosts.empty() ? lines_for(part, job_, default_hosts_) : part.hosts;
    const bool own_lines = !by_rank && (&all == &part.hosts || &all == &part.listed_hosts);
    const host_list lines = without_barred(all, job_);
    const int first = own_lines ? 0 : static_cast<int>(ranks_.size());
    const int left = static_cast<int>(by_rank ? job_.rank_file.size() : lines.size()) - first;
    const int count = count_for(part, left);
    if (count > left) {
      throw failure(
          fmt::format("rank {} has no line in the {} file; add one, or ask for fewer ranks",
                      std::ssize(ranks_) + std::max(left, 0), by_rank ? "rank" : "host"));
    }
    const host_list hosts = merge_repeats(lines);
    for (int line = first; line < first + count; ++line) {
      std::string host = by_rank ? job_.rank_file[line].host : lines[line].name;
      if (host.starts_with("+n")) {
        const int index = to_int(host.substr(2)).value_or(-1);
        if (index < 0 || index >= std::ssize(hosts)) {
          throw failure(
              fmt::format("the rank file names the host {}, but the job's hosts are +n0 to +n{}",
                          quote(host), std::ssize(hosts) - 1));
        }
        host = hosts[index].name;
      }
      ++loads_[host];
      ranks_.push_back({number, host, line});
    }
  }

  // Names that the survey finds to be one host share a binder.
  void survey_used_hosts() {
    words names;
    for (const mapped_rank& rank : ranks_) {
      if (binder_of_.emplace(rank.host, nullptr).second) names.push_back(rank.host);
    }
    const std::vector<const topology*> found = survey_(names);
    std::map<const topology*, host_binder*> known;
    for (std::size_t i = 0; i < names.size(); ++i) {
      host_binder*& binder = known[found[i]];
      if (binder == nullptr) binder = &binders_.emplace_back(names[i], *found[i]);
      binder_of_[names[i]] = binder;
    }
  }

  void bind_and_rank(const layout& shape, std::size_t first, std::size_t end) {
    std::map<host_binder*, std::vector<mapped_rank*>> by_host;
    for (std::size_t i = first; i < end; ++i) {
      by_host[binder_of_.at(ranks_[i].host)].push_back(&ranks_[i]);
    }
    for (const auto& [binder, ranks] : by_host) {
      const int before = binder->size();
      const std::vector<int> objects = job_.rank_file.empty()
                                           ? binder->add(shape, static_cast<int>(ranks.size()))
                                           : std::vector<int>(ranks.size());
      std::map<int, int> seen;
      for (int k = 0; k < std::ssize(ranks); ++k) {
        if (!job_.rank_file.empty()) binder->add(shape, job_.rank_file[ranks[k]->turn].slot);
        ranks[k]->object = objects[k];
        ranks[k]->on_host = k;
        ranks[k]->on_object = seen[objects[k]]++;
        ranks[k]->bound_as = before + k;
      }
    }
    if (!job_.rank_file.empty()) return;
    const ranking::way by = ranking_of(shape);
    std::stable_sort(
        ranks_.begin() + first, ranks_.begin() + end,
        [by](const auto& a, const auto& b) { return rank_order(a, by) < rank_order(b, by); });
  }

  const options& job_;
  const host_list& default_hosts_;
  const surveyor& survey_;
  host_loads loads_;
  std::map<std::string, long> cpus_taken_;  // By host: N for a rank with PE=N, and otherwise one.
  words notes_;
  std::vector<mapped_rank> ranks_;
  std::deque<host_binder> binders_;
  std::map<std::string, host_binder*> binder_of_;
};

}  // namespace

surveyor assume_topology(const topology& each) {
  const auto copies = std::make_shared<std::map<std::string, topology>>();
  return [each, copies](const words& hosts) {
    std::vector<const topology*> found;
    for (const std::string& host : hosts) {
      found.push_back(&copies->try_emplace(host, each).first->second);
    }
    return found;
  };
}

layout layout_of(const options& job, const program_request& part) {
  layout shape = part.shape;
  shape.inherit(part.private_shape);
  for (const program_request& other : job.programs) {
    if (&other == &part && (shape.map || shape.bind)) break;
    shape.inherit(other.shape);
  }
  // A flag's PE=N outranks a setting that would leave it without effect, or count it in threads.
  const bool has_flag_for_cpus = !shape.bind && shape.cpus_per_rank.value_or(0) > 0;
  shape.inherit(job.default_shape);
  if (has_flag_for_cpus && shape.bind &&
      (shape.bind->to != binding::way::objects || shape.bind->is_domain)) {
    shape.bind.reset();
  }
  if (shape.bind && shape.bind->count == 0) {
    const words counts = split(variable_for(job, part, "OMP_NUM_THREADS"), ",");
    shape.bind->count = counts.empty() ? 0 : to_count(counts[0]).value_or(0);
    if (shape.bind->count == 0) shape.bind = binding{};
  }
  // With I_MPI_PIN_CELL=core, a domain's size is in cores.
  if (shape.bind && shape.bind->is_domain && shape.bind->object == level::thread) {
    shape.bind->object = cpu_level(shape);
  }
  spread_over_sockets(shape);
  if (shape.rank && shape.rank->object != level::host) {
    if (!shape.map) shape.map = {mapping::way::slot, shape.rank->object};
    if (shape.map->object != shape.rank->object) {
      throw failure(
          "--rank-by and --map-by name different objects; rank by slot, node, fill or span");
    }
  }
  return shape;
}

job_plan place_ranks(const options& job, const host_list& default_hosts, const surveyor& survey,
                     host_loads loads) {
  job_plan plan = placer(job, default_hosts, survey, std::move(loads)).place();
  if (plan.settings.stdin_rank >= std::ssize(plan.seats)) {
    throw failure(fmt::format("--stdin names rank {}, but the last rank is {}",
                              plan.settings.stdin_rank, plan.seats.size() - 1));
  }
  return plan;
}

}  // namespace onward::mpiexec
