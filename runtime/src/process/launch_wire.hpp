// Records as bytes: between mpiexec and its agents, and in a rank's request to spawn.
//
// A record lists its members in fields(). A number is written in decimal with a full stop, a string
// or a list as its length and its contents, and a variant as its index and its value.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "process/pmi_wire.hpp"

namespace onward::detail::launch_wire {

/// Changes with any record. Both ends of a link state it before they exchange one.
inline constexpr int version = 2;

template <class T>
concept number = std::is_integral_v<T> || std::is_enum_v<T>;
template <class T>
concept record = requires(T& value) {
  value.fields();
};

struct writer {
  void operator()(number auto value) { bytes += std::to_string(static_cast<int>(value)) + '.'; }
  void operator()(std::string& text) {
    (*this)(text.size());
    bytes += text;
  }
  template <class T>
  void operator()(std::vector<T>& list) {
    (*this)(list.size());
    for (T& item : list) (*this)(item);
  }
  template <class... Kinds>
  void operator()(std::variant<Kinds...>& choice) {
    (*this)(choice.index());
    std::visit(*this, choice);
  }
  void operator()(record auto& value) {
    std::apply([this](auto&... field) { ((*this)(field), ...); }, value.fields());
  }

  std::string bytes;
};

struct reader {
  template <number T>
  void operator()(T& value) {
    const std::size_t end = bytes.find('.');
    const auto read = pmi::to_int(bytes.substr(0, end));
    if (end == std::string_view::npos || !read) reject();
    value = static_cast<T>(*read);
    bytes.remove_prefix(end + 1);
  }
  void operator()(std::string& text) {
    const std::size_t size = length();
    text = std::exchange(bytes, bytes.substr(size)).substr(0, size);
  }
  template <class T>
  void operator()(std::vector<T>& list) {
    for (std::size_t left = length(); left > 0; --left) (*this)(list.emplace_back());
  }
  template <class... Kinds>
  void operator()(std::variant<Kinds...>& choice) {
    int index = 0;
    (*this)(index);
    if (!((index-- == 0 && ((*this)(choice.template emplace<Kinds>()), true)) || ...)) reject();
  }
  void operator()(record auto& value) {
    std::apply([this](auto&... field) { ((*this)(field), ...); }, value.fields());
  }

  std::size_t length() {
    std::size_t size = 0;
    (*this)(size);
    if (size > bytes.size()) reject();
    return size;
  }
  [[noreturn]] static void reject() {
    throw std::runtime_error("a message is damaged; use the same version of Onward everywhere");
  }

  std::string_view bytes;
};

template <class T>
std::string encode(T value) {
  writer out;
  out(value);
  return std::move(out.bytes);
}

/// Throws std::runtime_error unless `bytes` are exactly one T.
template <class T>
T decode(std::string_view bytes) {
  reader in{bytes};
  T value{};
  in(value);
  if (!in.bytes.empty()) reader::reject();
  return value;
}

}  // namespace onward::detail::launch_wire
