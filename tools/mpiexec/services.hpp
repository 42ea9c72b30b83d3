// What ranks may ask of mpiexec beyond PMI: service names, and the placing of a new job.
#pragma once

#include <map>

#include "placement.hpp"

namespace onward::mpiexec {

struct service_request {
  /// Throws a failure if a name is too long.
  explicit service_request(std::string_view line);

  std::string service;
  std::string name;  // Of a service; or for spawn, the parent's port.
  std::string body;
};

/// The lines that answer a request. No value means "no".
std::string service_answer(const std::optional<std::string>& value);
std::string service_refusal(const std::string& cause);

class name_table {
 public:
  /// Serves publish, lookup and unpublish.
  std::optional<std::string> serve(const service_request& request);

 private:
  std::map<std::string, std::string> ports_;
};

/// Places a spawned job in the free slots of `hosts`, or beyond them. Its ranks get the variables
/// of `parent`, and are not bound, as the first job has divided the cores already.
job_plan plan_spawn(const service_request& request, const options& first_job, const program& parent,
                    const host_list& hosts, const host_loads& loads);

}  // namespace onward::mpiexec
