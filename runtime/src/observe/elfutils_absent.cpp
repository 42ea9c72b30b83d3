#include "observe/debug_info.hpp"

namespace onward::detail {

std::unique_ptr<debug_info> debug_info::open(const std::string& /*path*/) { return nullptr; }

}  // namespace onward::detail
