#pragma once

// The whole native API, but for <onward/asio.hpp> and <onward/mpi.hpp>.

#include <onward/combine.hpp>
#include <onward/event.hpp>
#include <onward/file.hpp>
#include <onward/job.hpp>
#include <onward/layout.hpp>
#include <onward/observe.hpp>
#include <onward/partitioned.hpp>
#include <onward/recovery.hpp>
#include <onward/scope.hpp>
#include <onward/typed_collectives.hpp>
#include <onward/window.hpp>
