// Reads, writes and atomic updates. Each has a plain form and one that gives a request.

#include <array>

#include "core/request.hpp"
#include "data/datatype.hpp"
#include "data/op.hpp"
#include "windows/window.hpp"

namespace onward::mpi {
namespace {

struct local_side {
  const void* address;
  MPI_Count count;
  MPI_Datatype type;

  [[nodiscard]] mutable_buffer checked() const {
    return buffer_of(address, count, committed_type(type, count));
  }
};

struct target_side {
  int rank;
  MPI_Aint displacement;
  MPI_Count count;
  MPI_Datatype type;

  /// The first `size` bytes of the target's buffer.
  [[nodiscard]] remote_buffer checked(const window_object& w, std::size_t size) const {
    w.check_rank(rank);
    w.check_access(rank);
    const layout& shape = committed_type(type, count).shape;
    const std::size_t whole = bytes_in(count, shape.size());
    if (size > whole) {
      fail(MPI_ERR_TYPE, "the origin has %zu bytes and the target %zu; make their types match",
           size, whole);
    }
    const bool contiguous = shape.contiguous(count);
    remote_buffer range{rank, 0, size, contiguous ? nullptr : &shape};
    if (displacement < 0 && w.flavour != MPI_WIN_FLAVOR_DYNAMIC) {
      fail(MPI_ERR_DISP, "the displacement %lld is negative", static_cast<long long>(displacement));
    }
    if (__builtin_mul_overflow(displacement, w.native.unit(rank), &range.offset) ||
        __builtin_add_overflow(range.offset, contiguous ? shape.true_lower_bound() : 0,
                               &range.offset) ||
        !w.native.holds(range)) {
      fail(MPI_ERR_RMA_RANGE,
           "%zu bytes at displacement %lld do not fit rank %d's window, which has %zu bytes and "
           "a unit of %d",
           size, static_cast<long long>(displacement), rank, w.native.size(rank),
           w.native.unit(rank));
    }
    return range;
  }
  [[nodiscard]] std::size_t size() const {
    return bytes_in(count, committed_type(type, count).shape.size());
  }
};

/// Starts what `make` returns: as a request if the call gives one, and else unawaited.
template <class Make>
void issue_access(const call_form& form, window_object& w, int rank, Make make) {
  if (rank == MPI_PROC_NULL) {
    if (form.request != nullptr) *form.request = finished_request();
    return;
  }
  const detail::window_access access = make();
  if (form.request == nullptr) return window_calls::issue(w.native, access, form.site);
  *form.request =
      window_calls::try_perform(w.native, access)
          ? finished_request()
          : start_request(w, window_calls::perform(w.native, access, form.site), form.site);
  // A program may spin on this and a wait, which has nothing to do if the access was direct.
  the_job().poll();
}

/// The part of a buffer that data of `size` bytes fills.
mutable_buffer filled_part(mutable_buffer buffer, std::size_t size) {
  if (size > buffer.size) {
    fail(MPI_ERR_TYPE, "the target has %zu bytes, but the local buffer only %zu", size,
         buffer.size);
  }
  buffer.size = size;
  return buffer;
}

void accumulate_at(const call_form& form, local_side origin, std::optional<local_side> result,
                   target_side target, MPI_Op op, window_object& w) {
  issue_access(form, w, target.rank, [&] {
    if (op == MPI_NO_OP && !result) fail(MPI_ERR_OP, "MPI_NO_OP is only for calls that fetch");
    const reduction how = accumulation_of(op, committed_type(target.type));
    const const_buffer operand = op == MPI_NO_OP ? const_buffer{} : origin.checked();
    const std::size_t size = op == MPI_NO_OP ? target.size() : operand.size;
    const mutable_buffer before = result ? filled_part(result->checked(), size) : mutable_buffer{};
    return detail::accumulation(operand, target.checked(w, size), how, before);
  });
}

}  // namespace

void mpi_put(const call_form& form, const void* origin, MPI_Count origin_count,
             MPI_Datatype origin_type, int rank, MPI_Aint disp, MPI_Count count, MPI_Datatype type,
             window_object& w) {
  issue_access(form, w, rank, [&] {
    const const_buffer from = local_side{origin, origin_count, origin_type}.checked();
    return detail::window_access{detail::request_kind::put,
                                 target_side{rank, disp, count, type}.checked(w, from.size), from};
  });
}

void mpi_get(const call_form& form, void* origin, MPI_Count origin_count, MPI_Datatype origin_type,
             int rank, MPI_Aint disp, MPI_Count count, MPI_Datatype type, window_object& w) {
  issue_access(form, w, rank, [&] {
    const target_side target{rank, disp, count, type};
    const mutable_buffer to =
        filled_part(local_side{origin, origin_count, origin_type}.checked(), target.size());
    return detail::window_access{detail::request_kind::get, target.checked(w, to.size), {}, to};
  });
}

void mpi_accumulate(const call_form& form, const void* origin, MPI_Count origin_count,
                    MPI_Datatype origin_type, int rank, MPI_Aint disp, MPI_Count count,
                    MPI_Datatype type, MPI_Op op, window_object& w) {
  accumulate_at(form, {origin, origin_count, origin_type}, {}, {rank, disp, count, type}, op, w);
}

void mpi_get_accumulate(const call_form& form, const void* origin, MPI_Count origin_count,
                        MPI_Datatype origin_type, void* result, MPI_Count result_count,
                        MPI_Datatype result_type, int rank, MPI_Aint disp, MPI_Count count,
                        MPI_Datatype type, MPI_Op op, window_object& w) {
  accumulate_at(form, {origin, origin_count, origin_type},
                local_side{result, result_count, result_type}, {rank, disp, count, type}, op, w);
}

void mpi_fetch_and_op(call_site site, const void* origin, void* result, MPI_Datatype type, int rank,
                      MPI_Aint disp, MPI_Op op, window_object& w) {
  accumulate_at({call_shape::blocking, {site.text}}, {origin, 1, type}, local_side{result, 1, type},
                {rank, disp, 1, type}, op, w);
}

void mpi_compare_and_swap(call_site site, const void* origin, const void* compare, void* result,
                          MPI_Datatype type, int rank, MPI_Aint disp, window_object& w) {
  std::array<std::byte, 2 * detail::max_swap_size> values{};
  issue_access({call_shape::blocking, {site.text}}, w, rank, [&] {
    const datatype_object& t = committed_type(type);
    if (!t.permanent() || !t.shape.contiguous() || t.shape.size() > detail::max_swap_size) {
      fail(MPI_ERR_TYPE, "the datatype must be a predefined integer, logical or byte type");
    }
    const remote_buffer target = target_side{rank, disp, 1, type}.checked(w, t.shape.size());
    pack(buffer_of(compare, 1, t), 0, values.data(), target.size);
    pack(buffer_of(origin, 1, t), 0, values.data() + target.size, target.size);
    return detail::window_access{detail::request_kind::compare_and_swap,
                                 target,
                                 {values.data(), 2 * target.size},
                                 buffer_of(result, 1, t)};
  });
}

}  // namespace onward::mpi
