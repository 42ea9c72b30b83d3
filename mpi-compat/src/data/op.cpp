#include "data/op.hpp"

#include <algorithm>
#include <array>
#include <memory>

#include "core/entry.hpp"

namespace onward::mpi {

namespace {

user_operation bind_to_type(const op_object& op, const datatype_object& type) {
  return {op.function, op.wide_function, handle_of(type),
          type.shape,  type.alignment,   op.convention};
}

reduction reduction_by(std::shared_ptr<const user_operation> bound, bool commutative) {
  const std::size_t element_size = std::max<std::size_t>(bound->shape.size(), 1);
  return {user_operation::combine, std::move(bound), element_size, commutative};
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

checked_reduction::made_to_order::made_to_order(const op_object& op, const datatype_object& type) {
  if (only_moves_data(op)) fail(MPI_ERR_OP, "%s is only for one-sided access", op.name);
  if (op.from_user()) {
    const user_operation& lent = bound.emplace(bind_to_type(op, type));
    result = reduction_by({std::shared_ptr<void>(), &lent}, op.commutative);
  } else {
    result = predefined_reduction(op, type);
  }
}

reduction checked_reduction::owned() const {
  if (!made_ || !made_->bound) return *chosen_;
  return reduction_by(std::make_shared<const user_operation>(*made_->bound),
                      chosen_->commutative());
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
