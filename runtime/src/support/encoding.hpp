#pragma once

// Records as bytes, for notices and the control plane. Numbers are variable-length, seven bits to a
// byte.

#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

namespace onward::detail {

template <class T>
concept scalar = std::is_integral_v<T> || std::is_enum_v<T>;

template <class T>
concept record = requires(T& value) {
  T::fields(value);
};

class encoder {
 public:
  void put(scalar auto value) {
    auto bits = static_cast<std::uint64_t>(value);
    for (; bits >= 0x80; bits >>= 7) bytes.push_back(static_cast<char>(bits | 0x80));
    bytes.push_back(static_cast<char>(bits));
  }
  void put(const std::string& text) {
    put(text.size());
    bytes += text;
  }
  template <class T>
  void put(const std::vector<T>& items) {
    put(items.size());
    for (const T& item : items) put(item);
  }
  template <class Key, class T>
  void put(const std::map<Key, T>& items) {
    put(items.size());
    for (const auto& [key, item] : items) {
      put(key);
      put(item);
    }
  }
  template <record T>
  void put(const T& value) {
    std::apply([&](const auto&... field) { (this->put(field), ...); }, T::fields(value));
  }

  std::string bytes;
};

/// Trusts no length: every item that it makes has used up at least one byte.
class decoder {
 public:
  explicit decoder(std::string_view text) noexcept : rest_(text) {}

  template <scalar T>
  void get(T& value) {
    value = static_cast<T>(number());
  }
  void get(std::string& text) { text = take(number()); }
  template <class T>
  void get(std::vector<T>& items) {
    for (std::uint64_t left = number(); left != 0; --left) get(items.emplace_back());
  }
  template <class Key, class T>
  void get(std::map<Key, T>& items) {
    for (std::uint64_t left = number(); left != 0; --left) get(items[static_cast<Key>(number())]);
  }
  template <record T>
  void get(T& value) {
    std::apply([&](auto&... field) { (this->get(field), ...); }, T::fields(value));
  }

 private:
  std::string_view take(std::uint64_t size) {
    if (size > rest_.size()) throw std::runtime_error("an encoded record is cut short");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }
  std::uint64_t number() {
    std::uint64_t bits = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<unsigned char>(take(1).front());
      bits |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return bits;
    }
    throw std::runtime_error("an encoded record holds a number of over 64 bits");
  }

  std::string_view rest_;
};

template <class T>
std::string encode(const T& value) {
  encoder out;
  out.put(value);
  return std::move(out.bytes);
}

/// Throws std::runtime_error for bytes that encode() did not make.
template <class T>
T decode(std::string_view text) {
  T value{};
  decoder(text).get(value);
  return value;
}

}  // namespace onward::detail
