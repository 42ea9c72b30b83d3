#pragma once

#include <cstddef>
#include <memory>
#include <ranges>
#include <type_traits>

#include <onward/buffer.hpp>
#include <onward/operation.hpp>

namespace onward {

/// A type whose bytes mean the same in another rank: trivially copyable, and no pointer or view.
template <class T>
concept plain_value =
    std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> && !std::ranges::view<T> &&
    !std::is_convertible_v<T, const_buffer> && !std::is_same_v<T, call_site>;

namespace detail {

template <class T>
struct element_type {
  using type = std::remove_reference_t<T>;
};
template <std::ranges::range T>
struct element_type<T> {
  using type = std::remove_reference_t<std::ranges::range_reference_t<T>>;
};

/// The elements of a range, or else the type itself; const if they cannot be written.
template <class T>
using element_of = typename element_type<T&>::type;

}  // namespace detail

/// A plain value, or a contiguous range of them.
template <class T>
concept sendable = plain_value<std::remove_cv_t<detail::element_of<T>>> &&
    (!std::ranges::range<T&> ||
     (std::ranges::contiguous_range<T&> && std::ranges::sized_range<T&>));

namespace detail {

/// As a forwarding reference deduces it: the memory outlives the expression that names it.
template <class T>
concept lasting = std::is_lvalue_reference_v<T> || std::ranges::borrowed_range<T>;

template <class T>
concept lasting_data = sendable<T> && lasting<T>;

}  // namespace detail

/// The same, where the elements can be written and the result is not thrown away with a temporary.
template <class T>
concept receivable = detail::lasting_data<T> && !std::is_const_v<detail::element_of<T>>;

/// The bytes of a value or range.
template <detail::lasting_data T>
auto buffer(T&& data) noexcept {
  using result = std::conditional_t<receivable<T>, mutable_buffer, const_buffer>;
  if constexpr (std::ranges::range<T&>) {
    return result{std::ranges::data(data), std::ranges::size(data) * sizeof(detail::element_of<T>)};
  } else {
    return result{std::addressof(data), sizeof data};
  }
}

/// A container that a receive is to resize to its message.
template <class Container>
struct resizing {
  Container* container;
};

template <class Container>
requires receivable<Container&> && requires(Container& c) { c.resize(std::size_t{}); }
resizing<Container> resized(Container& container) noexcept { return {&container}; }

}  // namespace onward
