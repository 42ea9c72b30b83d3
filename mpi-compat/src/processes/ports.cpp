// Connections between jobs, and the names of ports.

#include <chrono>
#include <climits>
#include <optional>
#include <string>

#include "communicators/at_root.hpp"
#include "core/closing.hpp"
#include "core/text.hpp"
#include "point_to_point/request_pool.hpp"
#include "processes/refusal.hpp"

namespace onward::mpi {
namespace {

std::string port_argument(const char* name) {
  return std::string(text_argument(name, "port_name"));
}

std::optional<std::chrono::seconds> patience_in(const info_entries& hints) {
  const std::string* text = hints.find("timeout");
  if (text == nullptr) return std::nullopt;
  const long seconds = integer_hint(*text).value_or(-1);
  if (seconds < 0 || seconds > INT_MAX) {
    fail(MPI_ERR_INFO_VALUE, "the timeout is '%s'; give a whole number of seconds", text->c_str());
  }
  return std::chrono::seconds(seconds);
}

}  // namespace

void mpi_open_port(MPI_Info info, char* name) {
  hints_of(info);
  required(name, "port_name");
  copy_text(the_job().open_port(), name, MPI_MAX_PORT_NAME, "port_name");
}

void mpi_close_port(const char* name) {
  refused_as(MPI_ERR_PORT, [&] { the_job().close_port(port_argument(name)); });
}

void mpi_comm_accept(call_site site, const char* name, MPI_Info info, int root,
                     const comm_object& comm, MPI_Comm& result) {
  std::string port;
  check_at_root(comm, root, site, [&] {
    port = port_argument(name);
    hints_of(info);
  });
  const auto accept = [&] { return the_job().accept(comm.native, root, port, site); };
  result = publish_comm(comm, refused_as(MPI_ERR_PORT, accept));
}

void mpi_comm_connect(call_site site, const char* name, MPI_Info info, int root,
                      const comm_object& comm, MPI_Comm& result) {
  std::string port;
  std::optional<std::chrono::milliseconds> patience;
  check_at_root(comm, root, site, [&] {
    port = port_argument(name);
    patience = patience_in(hints_of(info));
  });
  const auto connect = [&] { return the_job().connect(comm.native, root, port, patience, site); };
  result = publish_comm(comm, refused_as(MPI_ERR_PORT, connect));
}

void mpi_comm_join(call_site site, int socket, MPI_Comm& result) {
  result = publish_comm(comm_of(MPI_COMM_SELF), the_job().join(socket, site));
}

// Buffered sends need no wait: they leave from copies, and a job does not finish before they have.
void mpi_comm_disconnect(call_site site, MPI_Comm& handle) {
  comm_object& comm = prepare_to_free(handle, "disconnected");
  complete_orphans([&](const annotated* scope) { return scope == &comm; }, site);
  close_and_retire(comm, handle, site, [&] { blocking::barrier(comm.native, site); });
}

void mpi_publish_name(const char* service, MPI_Info info, const char* port) {
  hints_of(info);
  const std::string_view name = text_argument(service, "service_name");
  if (!refused_as(MPI_ERR_SERVICE, [&] { return the_job().publish(name, port_argument(port)); })) {
    fail(MPI_ERR_SERVICE, "the name '%s' is published already; unpublish it first", service);
  }
}

void mpi_unpublish_name(const char* service, MPI_Info info, const char* port) {
  hints_of(info);
  const std::string_view name = text_argument(service, "service_name");
  const auto unpublish = [&] {
    return the_job().lookup(name) == port_argument(port) && the_job().unpublish(name);
  };
  if (!refused_as(MPI_ERR_SERVICE, unpublish)) {
    fail(MPI_ERR_SERVICE, "the name '%s' is not published for that port", service);
  }
}

void mpi_lookup_name(const char* service, MPI_Info info, char* port) {
  hints_of(info);
  const std::string_view name = text_argument(service, "service_name");
  const auto found = refused_as(MPI_ERR_NAME, [&] { return the_job().lookup(name); });
  if (!found) fail(MPI_ERR_NAME, "no job of this mpiexec has published the name '%s'", service);
  copy_text(*found, port, MPI_MAX_PORT_NAME, "port_name");
}

}  // namespace onward::mpi
