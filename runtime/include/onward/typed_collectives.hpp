#pragma once

// The collectives of collectives.hpp, on values and ranges. A reduction is any associative function
// of two elements, which gets its operands in rank order. std::plus, std::multiplies, the bit
// operations, std::ranges::min and std::ranges::max on numbers use the runtime's own kernels, which
// also run in the background.

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include <onward/collectives.hpp>
#include <onward/data.hpp>
#include <onward/task.hpp>

namespace onward {

namespace detail {

template <class T>
using plain_element = std::remove_cv_t<element_of<T>>;

template <class Op, class T>
concept combines = std::is_invocable_r_v < plain_element<T>,
const Op&, const plain_element<T>&, const plain_element<T>& > ;

template <class Out, class In>
concept result_for = receivable<Out> && std::same_as<plain_element<In>, plain_element<Out>>;

/// One block for each rank, of any sizes.
template <class T>
concept block_list = std::ranges::range<T> && lasting<T> && !sendable<T> &&
                     lasting_data<std::ranges::range_reference_t<T>>;

template <class T>
constexpr std::optional<scalar_type> scalar_of() noexcept {
  if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool> && sizeof(T) <= 8) {
    const auto first = std::is_signed_v<T> ? scalar_type::int8 : scalar_type::uint8;
    return static_cast<scalar_type>(static_cast<int>(first) + std::countr_zero(sizeof(T)));
  }
  if (std::is_same_v<T, float>) return scalar_type::float32;
  if (std::is_same_v<T, double>) return scalar_type::float64;
  return std::nullopt;
}

template <template <class> class Functor, class Op, class T>
inline constexpr bool is_functor = std::same_as<Op, Functor<void>> || std::same_as<Op, Functor<T>>;

template <class Op, class T>
constexpr std::optional<reduce_op> predefined_op() noexcept {
  if (is_functor<std::plus, Op, T>) return reduce_op::sum;
  if (is_functor<std::multiplies, Op, T>) return reduce_op::product;
  if (is_functor<std::bit_and, Op, T>) return reduce_op::bit_and;
  if (is_functor<std::bit_or, Op, T>) return reduce_op::bit_or;
  if (is_functor<std::bit_xor, Op, T>) return reduce_op::bit_xor;
  if (std::same_as<const Op, decltype(std::ranges::min)>) return reduce_op::minimum;
  if (std::same_as<const Op, decltype(std::ranges::max)>) return reduce_op::maximum;
  return std::nullopt;
}

template <class T>
T load_unaligned(const void* array, std::size_t index) noexcept {
  std::array<std::byte, sizeof(T)> raw;
  std::memcpy(raw.data(), static_cast<const std::byte*>(array) + index * sizeof(T), sizeof(T));
  return std::bit_cast<T>(raw);
}

template <class Data, class Op>
reduction reduction_for(Op op) {
  using T = plain_element<Data>;
  if constexpr (scalar_of<T>() && predefined_op<Op, T>()) {
    return {*predefined_op<Op, T>(), *scalar_of<T>()};
  } else {
    const auto kernel = [](const void* context, const void* left, const void* right, void* out,
                           std::size_t count) {
      for (std::size_t i = 0; i != count; ++i) {
        const T a = load_unaligned<T>(left, i);
        const T b = load_unaligned<T>(right, i);
        const T both = std::invoke(*static_cast<const Op*>(context), a, b);
        std::memcpy(static_cast<std::byte*>(out) + i * sizeof(T), &both, sizeof(T));
      }
    };
    return {kernel, std::make_shared<const Op>(std::move(op)), sizeof(T), false};
  }
}

template <class Buffer, class Blocks>
std::vector<Buffer> buffers_of(Blocks& all) {
  std::vector<Buffer> buffers;
  if constexpr (std::ranges::sized_range<Blocks&>) buffers.reserve(std::ranges::size(all));
  for (auto&& block : all) buffers.push_back(buffer(block));
  return buffers;
}

// GCC 12 warns about the frame of any coroutine in a header that holds a lambda.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif
/// Runs the collective that `make` builds around a value, and gives that value. The value lives in
/// the frame, and the collective starts with the task, so it keeps its place among the others.
template <class T, class Make>
task<T> yielding(T value, Make make) {
  routine collective = make(value);
  co_await collective;
  co_return std::move(value);
}
#pragma GCC diagnostic pop

}  // namespace detail

template <receivable T>
routine broadcast(const communicator& comm, T&& data, int root,
                  call_site site = call_site::here()) {
  return broadcast(comm, buffer(data), root, site);
}

template <detail::lasting_data In, detail::result_for<In> Out>
routine gather(const communicator& comm, In&& mine, Out&& all, int root,
               call_site site = call_site::here()) {
  return gather(comm, buffer(mine), buffer(all), root, site);
}

template <detail::lasting_data In, detail::result_for<In> Out>
routine scatter(const communicator& comm, In&& all, Out&& mine, int root,
                call_site site = call_site::here()) {
  return scatter(comm, buffer(all), buffer(mine), root, site);
}

template <detail::lasting_data In, detail::result_for<In> Out>
routine allgather(const communicator& comm, In&& mine, Out&& all,
                  call_site site = call_site::here()) {
  return allgather(comm, buffer(mine), buffer(all), site);
}

template <detail::lasting_data In, detail::result_for<In> Out>
routine alltoall(const communicator& comm, In&& all_in, Out&& all_out,
                 call_site site = call_site::here()) {
  return alltoall(comm, buffer(all_in), buffer(all_out), site);
}

// The same four with a range of ranges, whose blocks may differ in size.

template <detail::lasting_data In, detail::block_list Out>
routine gather(const communicator& comm, In&& mine, Out&& all, int root,
               call_site site = call_site::here()) {
  return gather(comm, buffer(mine), detail::buffers_of<mutable_buffer>(all), root, site);
}

template <detail::block_list In, receivable Out>
routine scatter(const communicator& comm, In&& all, Out&& mine, int root,
                call_site site = call_site::here()) {
  return scatter(comm, detail::buffers_of<const_buffer>(all), buffer(mine), root, site);
}

template <detail::lasting_data In, detail::block_list Out>
routine allgather(const communicator& comm, In&& mine, Out&& all,
                  call_site site = call_site::here()) {
  return allgather(comm, buffer(mine), detail::buffers_of<mutable_buffer>(all), site);
}

template <detail::block_list In, detail::block_list Out>
routine alltoall(const communicator& comm, In&& all_in, Out&& all_out,
                 call_site site = call_site::here()) {
  return alltoall(comm, detail::buffers_of<const_buffer>(all_in),
                  detail::buffers_of<mutable_buffer>(all_out), site);
}

template <detail::lasting_data In, detail::result_for<In> Out, detail::combines<In> Op>
routine reduce(const communicator& comm, In&& in, Out&& out, Op op, int root,
               call_site site = call_site::here()) {
  return reduce(comm, buffer(in), buffer(out), detail::reduction_for<In>(std::move(op)), root,
                site);
}

template <detail::lasting_data In, detail::result_for<In> Out, detail::combines<In> Op>
routine allreduce(const communicator& comm, In&& in, Out&& out, Op op,
                  call_site site = call_site::here()) {
  return allreduce(comm, buffer(in), buffer(out), detail::reduction_for<In>(std::move(op)), site);
}

template <detail::lasting_data In, detail::result_for<In> Out, detail::combines<In> Op>
routine reduce_scatter(const communicator& comm, In&& all, Out&& mine, Op op,
                       call_site site = call_site::here()) {
  return reduce_scatter(comm, buffer(all), buffer(mine), detail::reduction_for<In>(std::move(op)),
                        site);
}

template <detail::lasting_data In, detail::result_for<In> Out, detail::combines<In> Op>
routine inclusive_scan(const communicator& comm, In&& in, Out&& out, Op op,
                       call_site site = call_site::here()) {
  return inclusive_scan(comm, buffer(in), buffer(out), detail::reduction_for<In>(std::move(op)),
                        site);
}

template <detail::lasting_data In, detail::result_for<In> Out, detail::combines<In> Op>
routine exclusive_scan(const communicator& comm, In&& in, Out&& out, Op op,
                       call_site site = call_site::here()) {
  return exclusive_scan(comm, buffer(in), buffer(out), detail::reduction_for<In>(std::move(op)),
                        site);
}

// Forms that take a value and give their result.

/// Element by element, if the value is a container.
template <sendable T, detail::combines<T> Op>
requires(!std::ranges::view<T>) task<T> allreduce(const communicator& comm, T value, Op op,
                                                  call_site site = call_site::here()) {
  return detail::yielding(std::move(value), [comm, op, site](T& both) {
    return allreduce(comm, both, both, op, site);
  });
}

/// Every rank's value, in rank order.
template <plain_value T>
task<std::vector<T>> allgather(const communicator& comm, T value,
                               call_site site = call_site::here()) {
  return detail::yielding(std::vector<T>(static_cast<std::size_t>(comm.peer_count()), value),
                          [comm, site, value](std::vector<T>& all) {
                            const const_buffer mine{&value, sizeof(T)};
                            return allgather(comm, mine, buffer(all), site);
                          });
}

inline task<communicator> duplicate(const communicator& comm, call_site site = call_site::here()) {
  return detail::yielding(communicator(),
                          [comm, site](communicator& made) { return duplicate(comm, made, site); });
}

inline task<communicator> split(const communicator& comm, int colour, int key = 0,
                                call_site site = call_site::here()) {
  return detail::yielding(communicator(), [comm, colour, key, site](communicator& made) {
    return split(comm, colour, key, made, site);
  });
}

inline task<communicator> merge(const communicator& comm, bool high,
                                call_site site = call_site::here()) {
  return detail::yielding(communicator(), [comm, high, site](communicator& made) {
    return merge(comm, high, made, site);
  });
}

}  // namespace onward
