#include "services.hpp"

#include "failure.hpp"
#include "process/launch_wire.hpp"
#include "process/launcher.hpp"

namespace onward::mpiexec {

service_request::service_request(std::string_view line)
    : service(detail::pmi::field(line, "service").value_or("")),
      name(detail::pmi::bytes_field(line, "first").value_or("")),
      body(detail::pmi::bytes_field(line, "second").value_or("")) {
  constexpr std::size_t longest = detail::pmi::longest_name;
  if (name.size() > longest || (service != "spawn" && body.size() > longest)) {
    throw failure("a port or service name has at most " + std::to_string(longest) +
                  " bytes; shorten it");
  }
}

std::string service_answer(const std::optional<std::string>& value) {
  return "cmd=onward_answer" + (value ? " value=" + detail::pmi::encode(*value) : "") + '\n';
}

std::string service_refusal(const std::string& cause) {
  return "cmd=onward_answer error=" + detail::pmi::encode(cause) + '\n';
}

std::optional<std::string> name_table::serve(const service_request& request) {
  const auto yes_if = [](bool done) {
    return done ? std::optional<std::string>("") : std::nullopt;
  };
  if (request.service == "publish") {
    return yes_if(ports_.emplace(request.name, request.body).second);
  }
  if (request.service == "unpublish") return yes_if(ports_.erase(request.name) != 0);
  if (request.service != "lookup") {
    throw failure("mpiexec has no service " + quote(request.service));
  }
  const auto found = ports_.find(request.name);
  return found != ports_.end() ? std::optional(found->second) : std::nullopt;
}

job_plan plan_spawn(const service_request& request, const options& first_job, const program& parent,
                    const host_list& hosts, const host_loads& loads) {
  options job;
  job.hosts = hosts;
  job.may_oversubscribe = first_job.may_oversubscribe;
  job.variables = parent.variables;
  job.settings = first_job.settings;
  job.default_shape.bind = {binding::way::none};
  job.settings.stdin_rank = -1;
  for (auto& each : detail::launch_wire::decode<std::vector<detail::spawn_program>>(request.body)) {
    if (each.command.empty() || each.count < 0) {
      throw failure("to spawn, each program needs a command, and a count that is not negative");
    }
    program_request& part = job.programs.emplace_back();
    each.arguments.insert(each.arguments.begin(), each.command);
    part.what = {each.arguments, each.variables, each.directory, each.search_path};
    part.ranks = each.count;
    if (!each.hosts.empty()) part.hosts = parse_host_option(each.hosts);
  }
  job_plan plan = place_ranks(job, {}, assume_topology(own_topology()), loads);
  if (plan.seats.empty()) throw failure("a spawned job needs at least one rank");
  return plan;
}

}  // namespace onward::mpiexec
