// Open MPI's --mca settings that mean something to Onward.
#include "failure.hpp"
#include "options.hpp"

namespace onward::mpiexec {
namespace {

std::string transport_for_btl(const std::string& btl) {
  if (is_one_of(btl, "sm vader smcuda shm")) return "shm";
  if (is_one_of(btl, "openib mvapi verbs")) return "verbs";
  return btl == "tcp" ? btl : "";
}

void apply_btl(options& to, const std::string& value) {
  const bool exclude = value.starts_with('^');
  words named;
  words foreign;
  for (const std::string& btl : split(lower(value).substr(exclude ? 1 : 0), ", ")) {
    if (btl.find('^') != std::string::npos) {
      throw failure("in --mca btl " + quote(value) + ", '^' may only come first: it excludes " +
                    "the whole list");
    }
    const std::string transport = transport_for_btl(btl);
    if (!transport.empty()) {
      named.push_back(transport);
    } else if (btl != "self" && !exclude) {
      foreign.push_back(btl);
    }
  }
  if (!foreign.empty()) {
    to.notes.push_back("ignoring " + join(foreign, ",") + " in --mca btl " + value +
                       "; Onward has sm, vader, tcp and openib");
  }
  words allowed;
  for (const char* transport : {"shm", "tcp", "verbs"}) {
    if ((std::ranges::find(named, transport) == named.end()) == exclude) {
      allowed.emplace_back(transport);
    }
  }
  if (!allowed.empty()) {
    to.variables.push_back("ONWARD_TRANSPORTS=" + join(allowed, ","));
  } else if (exclude) {
    throw failure("--mca btl " + value + " excludes every transport; leave sm, tcp or openib");
  } else if (foreign.empty()) {
    to.notes.push_back("ignoring --mca btl " + value + ", which names no transport between ranks");
  }
}

std::optional<bool> mca_switch(const std::string& value) {
  if (is_one_of(lower(value), "0 false no disabled f n")) return false;
  if (is_one_of(lower(value), "1 true yes enabled t y")) return true;
  return std::nullopt;
}

}  // namespace

void apply_mca(options& to, const std::string& name, const std::string& value) {
  const std::string ignoring = "ignoring --mca " + name + ' ' + value;
  const std::optional<bool> enabled = mca_switch(value);
  if (name == "btl") {
    apply_btl(to, value);
  } else if (name == "btl_tcp_if_include") {
    to.variables.push_back("ONWARD_TCP_INTERFACES=" + value);
  } else if (name == "mpi_leave_pinned" && enabled) {
    to.variables.emplace_back(*enabled ? "ONWARD_VERBS_CACHE=1" : "ONWARD_VERBS_CACHE=0");
  } else if (name == "pml_ob1_use_early_completion") {
    // Turning it off asks for what Onward always does.
    if (enabled != false) to.notes.push_back(ignoring + ": Onward never completes a send early");
  } else if (is_one_of(name, "plm_rsh_agent plm_ssh_agent orte_rsh_agent pls_rsh_agent")) {
    to.remote_shell = value;
  } else {
    to.notes.push_back(ignoring + ", which has no meaning for Onward");
  }
}

}  // namespace onward::mpiexec
