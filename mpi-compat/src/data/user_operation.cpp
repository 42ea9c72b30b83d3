#include "data/user_operation.hpp"

#include <algorithm>
#include <climits>
#include <cstring>
#include <memory>

#include "traits.hpp"

namespace onward::mpi {
namespace {

/// Memory in which `count` elements lie as their layout says, aligned as a program's would be.
class laid_out_scratch {
 public:
  laid_out_scratch(const layout& shape, std::size_t count) {
    constexpr std::size_t alignment = __STDCPP_DEFAULT_NEW_ALIGNMENT__;
    // A user's function may assign whole structures, padding included.
    const layout::run data = shape.footprint(count);
    const std::size_t margin =
        (std::min<std::size_t>(std::abs(shape.extent()), 4096) + alignment) / alignment * alignment;
    const std::size_t lead = margin + static_cast<std::size_t>(data.offset) % alignment;
    memory_ = std::make_unique_for_overwrite<std::byte[]>(lead + data.size + margin);
    base = detail::displace(memory_.get() + lead, -data.offset);
  }

  void* base;

 private:
  std::unique_ptr<std::byte[]> memory_;
};

}  // namespace

void user_operation::combine(const void* self, const void* left, const void* right, void* out,
                             std::size_t count) {
  const auto& op = *static_cast<const user_operation*>(self);
  if (count == 0 || op.shape.size() == 0) return;
  if (out != left && op.shape.contiguous(std::max<std::size_t>(count, 2)) && op.is_aligned(left) &&
      op.is_aligned(out)) {
    if (out != right) std::memcpy(out, right, count * op.shape.size());
    op.call(op.base_of(left), op.base_of(out), count);
  } else {
    op.combine_in_scratch(left, right, out, count);
  }
}

void user_operation::call(void* in, void* inout, std::size_t count) const {
  for (std::size_t done = 0; done < count;) {
    const std::size_t now =
        wide_function != nullptr ? count : std::min<std::size_t>(count - done, INT_MAX);
    const std::ptrdiff_t offset = static_cast<std::ptrdiff_t>(done) * shape.extent();
    call_once(detail::displace(in, offset), detail::displace(inout, offset),
              static_cast<MPI_Count>(now));
    done += now;
  }
}

void user_operation::call_once(void* in, void* inout, MPI_Count count) const {
  MPI_Datatype handle = type;
  auto narrow = static_cast<int>(count);
  if (is_fortran(convention.written_in)) {
    int number = abi::to_integer(type);
    if (wide_function != nullptr) {
      return call_procedure(erased(wide_function), in, inout, &count, &number);
    }
    call_procedure(erased(function), in, inout, &narrow, &number);
  } else if (convention.written_in == language::cxx) {
    if (abi::like_mpich) return call_procedure(convention.proxy, in, inout, narrow, type, function);
    call_procedure(convention.proxy, in, inout, &narrow, &handle, function);
  } else if (convention.written_in == language::c_with_state) {
    call_procedure(erased(wide_function), in, inout, count, type, convention.state.get());
  } else if (wide_function != nullptr) {
    wide_function(in, inout, &count, &handle);
  } else {
    function(in, inout, &narrow, &handle);
  }
}

void user_operation::combine_in_scratch(const void* left, const void* right, void* out,
                                        std::size_t count) const {
  constexpr std::size_t batch_bytes = 32 * 1024;
  const std::size_t stride = std::max<std::size_t>(std::abs(shape.extent()), shape.size());
  const std::size_t batch = std::clamp<std::size_t>(batch_bytes / stride, 1, count);
  const laid_out_scratch in(shape, batch);
  const laid_out_scratch inout(shape, batch);
  for (std::size_t done = 0; done < count; done += batch) {
    const std::size_t now = std::min(batch, count - done);
    const std::size_t bytes = now * shape.size();
    const auto offset = static_cast<std::ptrdiff_t>(done * shape.size());
    unpack(shape.view(in.base, now), 0, detail::displace(left, offset), bytes);
    unpack(shape.view(inout.base, now), 0, detail::displace(right, offset), bytes);
    call(in.base, inout.base, now);
    pack(shape.view(inout.base, now), 0, detail::displace(out, offset), bytes);
  }
}

}  // namespace onward::mpi
