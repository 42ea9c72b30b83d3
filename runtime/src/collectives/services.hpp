#pragma once

#include "collectives/agreement.hpp"
#include "collectives/record.hpp"

namespace onward::detail {

struct collective_services {
  explicit collective_services(communicator_table& table) : agreed(table) {}

  collective_log log;
  agreements agreed;
};

/// Before the engine's first poll, as another rank's ballot may come at any time.
inline void start_collectives(communicator_table& table) {
  table.collectives = std::make_shared<collective_services>(table);
}

}  // namespace onward::detail
