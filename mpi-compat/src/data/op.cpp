#include "data/op.hpp"

#include <algorithm>
#include <climits>
#include <cstring>
#include <memory>

#include "core/entry.hpp"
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

/// Bridges the runtime's out = left op right on packed elements, and the user's
/// inout = in op inout on elements that are laid out as the datatype says.
struct user_operation {
  MPI_User_function* function;
  MPI_User_function_c* wide_function;
  MPI_Datatype type;
  layout shape;
  std::size_t alignment;
  calling_convention convention;

  static void combine(const void* self, const void* left, const void* right, void* out,
                      std::size_t count) {
    const auto& op = *static_cast<const user_operation*>(self);
    if (count == 0 || op.shape.size() == 0) return;
    if (out != left && op.usable_in_place(left, count) && op.usable_in_place(out, count)) {
      if (out != right) std::memcpy(out, right, count * op.shape.size());
      op.call(op.base_of(left), op.base_of(out), count);
    } else {
      op.combine_in_scratch(left, right, out, count);
    }
  }

  void call(void* in, void* inout, std::size_t count) const {
    for (std::size_t done = 0; done < count;) {
      const std::size_t now =
          wide_function != nullptr ? count : std::min<std::size_t>(count - done, INT_MAX);
      const std::ptrdiff_t offset = static_cast<std::ptrdiff_t>(done) * shape.extent();
      call_once(detail::displace(in, offset), detail::displace(inout, offset),
                static_cast<MPI_Count>(now));
      done += now;
    }
  }

  void call_once(void* in, void* inout, MPI_Count count) const {
    MPI_Datatype handle = type;
    auto narrow = static_cast<int>(count);
    if (is_fortran(convention.written_in)) {
      int number = abi::to_integer(type);
      if (wide_function != nullptr) {
        return call_procedure(erased(wide_function), in, inout, &count, &number);
      }
      call_procedure(erased(function), in, inout, &narrow, &number);
    } else if (convention.written_in == language::cxx) {
      if (abi::like_mpich)
        return call_procedure(convention.proxy, in, inout, narrow, type, function);
      call_procedure(convention.proxy, in, inout, &narrow, &handle, function);
    } else if (convention.written_in == language::c_with_state) {
      call_procedure(erased(wide_function), in, inout, count, type, convention.state.get());
    } else if (wide_function != nullptr) {
      wide_function(in, inout, &count, &handle);
    } else {
      function(in, inout, &narrow, &handle);
    }
  }

  [[nodiscard]] void* base_of(const void* packed) const {
    return detail::displace(packed, -shape.true_lower_bound());
  }

  [[nodiscard]] bool usable_in_place(const void* packed, std::size_t count) const {
    return shape.contiguous(std::max<std::size_t>(count, 2)) && to_bits(packed) % alignment == 0;
  }

  void combine_in_scratch(const void* left, const void* right, void* out, std::size_t count) const {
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
};

user_operation bind_to_type(const op_object& op, const datatype_object& type) {
  return {op.function, op.wide_function, handle_of(type),
          type.shape,  type.alignment,   op.convention};
}

bool only_moves_data(const op_object& op) {
  return !op.from_user() && (op.builtin == reduce_op::replace || op.builtin == reduce_op::no_op);
}

reduction predefined_reduction(const op_object& op, const datatype_object& type) {
  if (type.scalar) {
    if (std::optional<reduction> found = reduction::find(op.builtin, *type.scalar)) {
      return std::move(*found);
    }
  } else if (type.shape.size() == 0 || only_moves_data(op)) {
    return {only_moves_data(op) ? op.builtin : reduce_op::sum, scalar_type::uint8};
  }
  fail(MPI_ERR_OP, "%s is not defined on %s; MPI_Op_create can make an operation that is", op.name,
       type.name.empty() ? "this derived datatype" : type.name.c_str());
}

void reduce_packed(const reduction& op, const const_buffer& in, const mutable_buffer& inout) {
  const std::size_t size = op.element_size();
  if (in.shape == nullptr) return op.combine(in.data, inout.data, inout.data, in.size / size);
  std::array<std::byte, 4096> left;
  std::array<std::byte, 4096> right;
  const std::size_t batch = left.size() / size * size;
  for (std::size_t done = 0; done < in.size; done += batch) {
    const std::size_t bytes = std::min(batch, in.size - done);
    pack(in, done, left.data(), bytes);
    pack(inout, done, right.data(), bytes);
    op.combine(left.data(), right.data(), right.data(), bytes / size);
    unpack(inout, done, right.data(), bytes);
  }
}

}  // namespace

void define_predefined_ops() {
  const struct {
    MPI_Op handle;
    const char* name;
    reduce_op op;
  } entries[]{
      {MPI_SUM, "MPI_SUM", reduce_op::sum},
      {MPI_MAX, "MPI_MAX", reduce_op::maximum},
      {MPI_MIN, "MPI_MIN", reduce_op::minimum},
      {MPI_PROD, "MPI_PROD", reduce_op::product},
      {MPI_LAND, "MPI_LAND", reduce_op::logical_and},
      {MPI_LOR, "MPI_LOR", reduce_op::logical_or},
      {MPI_LXOR, "MPI_LXOR", reduce_op::logical_xor},
      {MPI_BAND, "MPI_BAND", reduce_op::bit_and},
      {MPI_BOR, "MPI_BOR", reduce_op::bit_or},
      {MPI_BXOR, "MPI_BXOR", reduce_op::bit_xor},
      {MPI_MINLOC, "MPI_MINLOC", reduce_op::minimum_location},
      {MPI_MAXLOC, "MPI_MAXLOC", reduce_op::maximum_location},
      {MPI_REPLACE, "MPI_REPLACE", reduce_op::replace},
      {MPI_NO_OP, "MPI_NO_OP", reduce_op::no_op},
  };
  for (const auto& entry : entries) {
    const auto op = make_ref<op_object>();
    op->builtin = entry.op;
    op->name = entry.name;
    op->commutative = !only_moves_data(*op);
    predefine(entry.handle, op);
  }
}

const reduction_table& reductions_on(scalar_type scalar) {
  // Never destroyed, as exit handlers may still call MPI.
  static const auto* const tables = [] {
    auto* all = new std::array<reduction_table, scalar_type_count>;
    for (std::size_t type = 0; type < all->size(); ++type) {
      for (std::size_t op = 0; op < static_cast<std::size_t>(reduce_op::replace); ++op) {
        (*all)[type][op] =
            reduction::find(static_cast<reduce_op>(op), static_cast<scalar_type>(type))
                .value_or(reduction());
      }
    }
    return all;
  }();
  return (*tables)[static_cast<std::size_t>(scalar)];
}

reduction checked_reduction::make(const op_object& op, const datatype_object& type) {
  if (only_moves_data(op)) fail(MPI_ERR_OP, "%s is only for one-sided access", op.name);
  if (!op.from_user()) return predefined_reduction(op, type);
  return {user_operation::combine, std::make_shared<const user_operation>(bind_to_type(op, type)),
          std::max<std::size_t>(type.shape.size(), 1), op.commutative};
}

reduction accumulation_of(MPI_Op op, const datatype_object& type) {
  const op_object& o = op_of(op);
  if (o.from_user()) fail(MPI_ERR_OP, "one-sided access takes only predefined operations");
  return predefined_reduction(o, type);
}

template <class Function>
void mpi_op_create(Function* function, int commute, MPI_Op& result) {
  the_job();
  required(function, "user_fn");
  const auto made = make_ref<op_object>();
  if constexpr (std::is_same_v<Function, MPI_User_function>) {
    made->function = function;
  } else {
    made->wide_function = function;
  }
  made->commutative = commute != 0;
  result = publish(made);
}

void mpi_op_free(MPI_Op& op) {
  if (!op_of(op).from_user()) fail(MPI_ERR_OP, "%s cannot be freed", op_of(op).name);
  retire<op_object>(op);
}

void mpi_op_commutative(const op_object& op, int& commute) { commute = op.commutative ? 1 : 0; }

void mpi_reduce_local(const void* in, void* inout, MPI_Count count, MPI_Datatype type, MPI_Op op) {
  const datatype_object& t = committed_type(type);
  const const_buffer left = buffer_of(in, count, t);
  const mutable_buffer right = buffer_of(inout, count, t);
  if (!op_of(op).from_user()) return reduce_packed(checked_reduction(op, t).get(), left, right);
  bind_to_type(op_of(op), t).call(const_cast<void*>(in), inout, count);
}

}  // namespace onward::mpi
