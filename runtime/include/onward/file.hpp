#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include <onward/communicator.hpp>
#include <onward/layout.hpp>

namespace onward {

namespace detail {
struct file_state;
class file_worker;
}  // namespace detail

/// A read or a write that goes on while the caller does something else. The file, its view and the
/// buffer must stay as they are until it is done. cancel() has no effect on it.
class ONWARD_API [[nodiscard]] file_transfer final : public operation {
 public:
  file_transfer(file_transfer&&) noexcept = default;
  ~file_transfer() { settle(); }

  void start() noexcept override;
  /// Its code is the errno, whereas error_code() says only errc::internal.
  [[nodiscard]] onward::error error() const override;

  /// Once done: how many bytes it moved.
  [[nodiscard]] std::size_t result() const noexcept { return moved_; }
  std::size_t await_resume() const {
    operation::await_resume();
    return moved_;
  }

 private:
  friend class file;
  friend class detail::file_worker;

  file_transfer(detail::file_state& target, bool writes, std::uint64_t position,
                const mutable_buffer& data, call_site site);

  void withdraw() noexcept override {}
  void perform() noexcept;
  void finish() noexcept;

  detail::file_state* file_;
  detail::file_worker* worker_ = nullptr;  // Null if start() is to do the work itself.
  mutable_buffer data_;
  std::uint64_t position_;
  std::size_t moved_ = 0;
  int error_number_ = 0;
  bool writes_;
};

/// A file that the ranks of a communicator have open together. Every rank must see the same file
/// system.
///
/// Each rank reads and writes through its view, which selects some of the file's bytes; a
/// `position` counts those alone. A failure of the file system throws error with its errno as the
/// code, and a collective call then throws on every rank.
class ONWARD_API file {
 public:
  /// Collective. `flags` are those of open(2), and the same on every rank. With O_APPEND, Linux
  /// appends each write whatever its position.
  file(const communicator& comm, const std::string& path, int flags, unsigned permissions = 0666,
       call_site site = call_site::here());
  ~file();
  file(const file&) = delete;
  file& operator=(const file&) = delete;

  /// Collective. Does what sync() does, unless the file is to be removed. Nothing but destruction
  /// may follow, even if it throws.
  void close(bool remove = false, call_site site = call_site::here());

  /// The ranks that have it open, in a communicator that is the file's own.
  [[nodiscard]] const communicator& ranks() const noexcept;

  /// From now on this rank sees the bytes of an endless array of `pattern` with its base at
  /// `origin`. At first it sees them all.
  void set_view(std::uint64_t origin, const layout& pattern);
  /// Where in the file a position lies.
  [[nodiscard]] std::uint64_t offset_of(std::uint64_t position) const;
  /// The first position that lies beyond the end of the file.
  [[nodiscard]] std::uint64_t end_position() const;

  /// Returns how many bytes it read, which is less than asked only at the end of the file.
  [[nodiscard]] std::size_t read(std::uint64_t position, const mutable_buffer& data) const;
  void write(std::uint64_t position, const const_buffer& data);
  file_transfer async_read(std::uint64_t position, const mutable_buffer& data,
                           call_site site = call_site::here()) const;
  file_transfer async_write(std::uint64_t position, const const_buffer& data,
                            call_site site = call_site::here());
  /// Collective. Where the ranks' views interleave finely, they exchange their data first, so that
  /// the file system sees a few long writes.
  void write_together(std::uint64_t position, const const_buffer& data,
                      call_site site = call_site::here());
  /// While set, no read or write sees or leaves a part of another rank's or thread's write.
  void set_atomic(bool atomic) noexcept;
  [[nodiscard]] bool atomic() const noexcept;

  /// Moves the position that all ranks share on by `size`, atomically, and returns where it was.
  /// This needs a directory that may be written to, in a file system with locks.
  std::uint64_t claim(std::size_t size);
  /// Collective: as if every rank called claim(), in rank order.
  std::uint64_t claim_in_order(std::size_t size, call_site site = call_site::here());
  /// Collective: sets the shared position, which every rank gives alike.
  void seek_shared(std::uint64_t position, call_site site = call_site::here());

  [[nodiscard]] std::uint64_t size() const;
  /// Collective. Truncates or extends the file.
  void resize(std::uint64_t size, call_site site = call_site::here());
  /// Collective. Allocates storage for the first `size` bytes.
  void reserve(std::uint64_t size, call_site site = call_site::here());
  /// Collective. Puts what the ranks have written on the storage device.
  void sync(call_site site = call_site::here());

 private:
  std::unique_ptr<detail::file_state> state_;
};

}  // namespace onward
