#pragma once

#include <mpi.h>

#include <cstdint>
#include <exception>
#include <optional>
#include <vector>

#include <onward/detail/check.hpp>

#include "check/operand.hpp"
#include "core/object.hpp"
#include "core/observed.hpp"

namespace onward::mpi {

namespace check = detail::check;
class comm_object;

template <class Handle>
Handle pointee(const Handle* handle) {
  return required(handle, "handle");
}

/// Puts one call's arguments into the checker's terms; spec/checks.txt says how for each row. The
/// members that come before the call throw on a wrong argument, which the call then reports itself.
class checked_call : private check::call {
 public:
  checked_call(const char* name, const observed_call& scope, check::call_form form,
               bool any_thread = false) noexcept;
  ~checked_call();

  using call::begin;
  using call::doubt;
  using call::operator bool;

  /// Returns whether the call has succeeded, in a job that is being checked.
  bool end(int code, const MPI_Request* request);
  /// What to pass in place of a status or an array of them, since the checker needs them.
  MPI_Status* status(MPI_Status* given) noexcept;
  MPI_Status* statuses(MPI_Status* given);

  // checked_call.cpp
  void input(const operand& data);
  void output(const operand& data);
  void made(handle_kind kind, handle_bits bits, const char* name);
  template <class Handle>
  void free(const Handle* freed) {
    frees(to_bits(pointee(freed)));
  }
  void free_comm(const MPI_Comm* comm);
  void free_win(const MPI_Win* window);
  void free_file(const MPI_File* file);
  void provide(int level);
  static void revoke();

  void send(const operand& data, int to, int tag, MPI_Comm comm,
            check::message_role role = check::message_role::standard_send);
  void receive(const operand& data, int from, int tag, MPI_Comm comm);
  void replace(const operand& data, int to, int send_tag, int from, int receive_tag, MPI_Comm comm);
  void receive_claimed(const operand& data, const MPI_Message* message);
  /// `chosen` if another message might have been found, with other timing.
  void found(MPI_Comm comm, bool chosen, bool any = true, MPI_Message message = MPI_MESSAGE_NULL);

  void await(int count, const MPI_Request* handles);
  void poll(int count, const MPI_Request* handles);
  void poll_some(int count, const MPI_Request* handles);
  void inspected(int count, const MPI_Request* handles);
  void restart(int count, const MPI_Request* handles);
  void cancel(const MPI_Request* handle);

  // collectives.cpp. A join comes first.
  void join_comm(MPI_Comm comm);
  void join_win(MPI_Win window) { joins(to_bits(window)); }
  void join_file(MPI_File file) { joins(to_bits(file)); }
  void root(int rank);
  void broadcast(const operand& data, int from);
  void gather(const operand& own, const operand& all, int to);
  void scatter(const operand& all, const operand& own, int from);
  void exchange(const operand& out, const operand& in);
  void neighbours(const operand& out, const operand& in);
  void reduce(const void* from, const operand& result, MPI_Op op);
  void reduce(const void* from, const operand& result, MPI_Op op, int to);
  void reduce_before(const void* from, const operand& result, MPI_Op op);
  void reduce_scatter(const void* from, const operand& results, MPI_Op op);

  // windows.cpp
  void put(const operand& origin, const target_operand& target);
  void get(const operand& origin, const target_operand& target);
  void update(const operand& origin, const target_operand& target);
  void fetch(const operand& origin, const operand& result, MPI_Op op, const target_operand& target);
  void fence(MPI_Win window, int assertions);
  void open_epoch(MPI_Win window);
  void end_access(MPI_Win window);
  void expose(MPI_Win window, MPI_Group origins);
  void flush(MPI_Win window, int rank, bool remotely = true);
  void flush_all(MPI_Win window, bool remotely = true);
  void signal() { signals(); }

 private:
  enum class flow : std::uint8_t { out, in };
  struct typed_memory {
    const_buffer memory;
    check::signature types;
  };
  struct flush_terms {
    handle_bits window;
    int rank;
    bool remotely;
  };
  struct watched_request {
    bool active;
    /// It may own a copy of an array section, which must last until it has been compared.
    ref<counted> extension;
  };

  /// The block for one peer, or `blocks` of them from there on.
  typed_memory resolve(const operand& data, int index = 0, int blocks = 1);
  void watch(int count, const MPI_Request* handles, bool surely);
  void end_watched(int code);

  void use(flow way, const const_buffer& memory);
  void tell(flow way, int peer, check::signature types);
  void move(flow way, const operand& data, int peer = check::everyone, bool owns_memory = true);
  [[nodiscard]] bool is_root(int rank) const noexcept;
  void access(const target_operand& target, check::access_mode mode, const operand* origin,
              const operand* result);

  const comm_object* comm_ = nullptr;
  bool ended_ = false;
  handle_bits closing_ = 0;
  std::optional<flush_terms> flush_;
  const MPI_Request* handles_ = nullptr;
  std::vector<watched_request> watched_;
  /// Statuses are for each request, or only for those that complete.
  enum class status_order : std::uint8_t { single, all, completed } order_ = status_order::single;
  MPI_Status* status_ = nullptr;
  MPI_Status own_status_;
  std::vector<MPI_Status> own_statuses_;
};

}  // namespace onward::mpi
