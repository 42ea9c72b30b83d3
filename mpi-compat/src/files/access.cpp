// Reading and writing. Each function is one choice of direction, of where the position comes
// from, and of how the caller learns the result.

#include <memory>
#include <utility>

#include "core/request.hpp"
#include "files/file.hpp"

namespace onward::mpi {

namespace {

enum class file_action : std::uint8_t { read, write, write_together };
enum class file_pointer : std::uint8_t { none, individual, shared, ordered };

struct file_call {
  file_action action;
  file_pointer pointer;
  MPI_Offset offset;  // Only with file_pointer::none.
  const void* buffer;
  MPI_Count count;
  MPI_Datatype type;
};

/// Takes `size` bytes of the view from the call's file pointer.
std::uint64_t take_position(file_object& f, const file_call& call, std::size_t size,
                            call_site site) {
  if (call.pointer == file_pointer::shared) return f.native.claim(size);
  if (call.pointer == file_pointer::ordered) return f.native.claim_in_order(size, site);
  f.need_random_access();
  if (call.pointer == file_pointer::none) return f.position_of(call.offset);
  const critical_section guard;
  return std::exchange(f.pointer, f.pointer + size);
}

/// A call's data, checked and in the form in which the file holds it.
class stored_data {
 public:
  stored_data(const file_object& f, const file_call& call)
      : type_(committed_type(call.type, call.count)),
        memory_{call.buffer, checked_count(call.count), *type_,
                buffer_of(call.buffer, call.count, *type_)},
        stored_(memory_.data),
        format_(*f.format),
        reading_(call.action == file_action::read) {
    if (!reading_) f.need_write_access();
    if (reading_ && (f.mode & MPI_MODE_WRONLY) != 0) {
      fail(MPI_ERR_ACCESS, "the file was opened with MPI_MODE_WRONLY; to read, use MPI_MODE_RDWR");
    }
    if (memory_.data.size % f.elementary_type->shape.size() != 0) {
      fail(MPI_ERR_TYPE, "%zu bytes are not a whole number of the view's etypes of %zu bytes",
           memory_.data.size, f.elementary_type->shape.size());
    }
    if (!format_.converts(reading_)) return;
    handle_ = borrow_handle(handle_of(*type_));
    const std::size_t size = bytes_in(call.count, format_.size_of(*type_));
    converted_ = std::make_unique_for_overwrite<std::byte[]>(size);
    stored_ = {converted_.get(), size};
    if (!reading_) format_.encode(memory_, converted_.get());
  }

  [[nodiscard]] const mutable_buffer& buffer() const noexcept { return stored_; }

  /// Once `moved` bytes have gone to or from the file: how many of the caller's they are.
  [[nodiscard]] std::size_t finish(std::size_t moved) const {
    if (!reading_) return memory_.data.size;
    return converted_ ? format_.decode(converted_.get(), moved, memory_) : moved;
  }

 private:
  ref<const datatype_object> type_;
  ref<const counted> handle_;  // A conversion function is given it.
  typed_data memory_;
  mutable_buffer stored_;
  const representation& format_;
  std::unique_ptr<std::byte[]> converted_;
  bool reading_;
};

/// Returns how many bytes of the caller's buffer it moved.
std::size_t transfer(file_object& f, const file_call& call, call_site site) {
  const stored_data data(f, call);
  const std::uint64_t position = take_position(f, call, data.buffer().size, site);
  if (call.action == file_action::read) return data.finish(f.native.read(position, data.buffer()));
  if (call.action == file_action::write_together) {
    f.native.write_together(position, data.buffer(), site);
  } else {
    f.native.write(position, data.buffer());
  }
  return data.finish(data.buffer().size);
}

MPI_Request start_transfer(file_object& f, const file_call& call, call_site site) {
  stored_data data(f, call);
  const std::uint64_t position = take_position(f, call, data.buffer().size, site);
  file_transfer work = call.action == file_action::read
                           ? f.native.async_read(position, data.buffer())
                           : f.native.async_write(position, data.buffer());
  return start_request(
      f, std::move(work), site,
      [open = ref(f), data = std::move(data)](const file_transfer& done, MPI_Status& status) {
        set_status(&status, data.finish(done.result()));
      });
}

void access_file(const call_form& form, file_object& f, const file_call& call, MPI_Status* status) {
  if (form.blocking()) return set_status(status, transfer(f, call, form.site));
  if (form.shape == call_shape::nonblocking) {
    // A nonblocking collective may not wait for other ranks, so it writes alone.
    *form.request = start_transfer(f, call, form.site);
    return;
  }
  if (f.split_result)
    fail(MPI_ERR_IO, "a split collective is under way on this file; call its _end first");
  // The standard lets the beginning of a split collective do all of the work.
  f.split_result = transfer(f, call, form.site);
}

}  // namespace

void mpi_file_read_at(const call_form& form, file_object& f, MPI_Offset offset, void* buffer,
                      MPI_Count count, MPI_Datatype type, MPI_Status* status) {
  access_file(form, f, {file_action::read, file_pointer::none, offset, buffer, count, type},
              status);
}

void mpi_file_write_at(const call_form& form, file_object& f, MPI_Offset offset, const void* buffer,
                       MPI_Count count, MPI_Datatype type, MPI_Status* status) {
  access_file(form, f, {file_action::write, file_pointer::none, offset, buffer, count, type},
              status);
}

void mpi_file_write_at_all(const call_form& form, file_object& f, MPI_Offset offset,
                           const void* buffer, MPI_Count count, MPI_Datatype type,
                           MPI_Status* status) {
  access_file(form, f,
              {file_action::write_together, file_pointer::none, offset, buffer, count, type},
              status);
}

void mpi_file_read(const call_form& form, file_object& f, void* buffer, MPI_Count count,
                   MPI_Datatype type, MPI_Status* status) {
  access_file(form, f, {file_action::read, file_pointer::individual, 0, buffer, count, type},
              status);
}

void mpi_file_write(const call_form& form, file_object& f, const void* buffer, MPI_Count count,
                    MPI_Datatype type, MPI_Status* status) {
  access_file(form, f, {file_action::write, file_pointer::individual, 0, buffer, count, type},
              status);
}

void mpi_file_write_all(const call_form& form, file_object& f, const void* buffer, MPI_Count count,
                        MPI_Datatype type, MPI_Status* status) {
  access_file(form, f,
              {file_action::write_together, file_pointer::individual, 0, buffer, count, type},
              status);
}

void mpi_file_read_shared(const call_form& form, file_object& f, void* buffer, MPI_Count count,
                          MPI_Datatype type, MPI_Status* status) {
  access_file(form, f, {file_action::read, file_pointer::shared, 0, buffer, count, type}, status);
}

void mpi_file_write_shared(const call_form& form, file_object& f, const void* buffer,
                           MPI_Count count, MPI_Datatype type, MPI_Status* status) {
  access_file(form, f, {file_action::write, file_pointer::shared, 0, buffer, count, type}, status);
}

void mpi_file_read_ordered(const call_form& form, file_object& f, void* buffer, MPI_Count count,
                           MPI_Datatype type, MPI_Status* status) {
  access_file(form, f, {file_action::read, file_pointer::ordered, 0, buffer, count, type}, status);
}

void mpi_file_write_ordered(const call_form& form, file_object& f, const void* buffer,
                            MPI_Count count, MPI_Datatype type, MPI_Status* status) {
  access_file(form, f, {file_action::write, file_pointer::ordered, 0, buffer, count, type}, status);
}

void mpi_file_end(file_object& f, const void* /*buffer*/, MPI_Status* status) {
  if (!f.split_result)
    fail(MPI_ERR_IO, "no split collective has begun on this file; call its _begin first");
  set_status(status, *f.split_result);
  f.split_result.reset();
}

}  // namespace onward::mpi
