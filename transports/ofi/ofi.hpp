// libfabric, for EFA, Slingshot and Omni-Path: all that the rest of Onward sees of it.
#pragma once

#include <string>
#include <vector>

#include "transport/provider.hpp"

namespace onward::detail {

opening open_ofi(const open_request& request);

/// What `onward doctor` prints about libfabric on this host.
struct ofi_report {
  std::vector<std::string> facts;
  std::vector<std::string> problems;  ///< Each with its cure.
  bool usable = false;                ///< With the current settings, a job could use it.
};

/// Opens the endpoint that a job would, and closes it again.
ofi_report probe_ofi();

}  // namespace onward::detail
