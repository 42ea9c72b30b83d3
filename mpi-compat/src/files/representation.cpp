#include "files/representation.hpp"

#include <algorithm>
#include <climits>
#include <memory>
#include <vector>

#include "core/entry.hpp"
#include "core/text.hpp"
#include "data/external32.hpp"
#include "data/stored_shape.hpp"
#include "data/type_maps.hpp"

namespace onward::mpi {
namespace {

class external32_representation final : public representation {
 public:
  external32_representation() : representation("external32") {}

  [[nodiscard]] bool converts(bool /*reading*/) const noexcept override { return true; }
  [[nodiscard]] std::size_t size_of(const datatype_object& type) const override {
    return type.external_size;
  }
  [[nodiscard]] layout shape_of(const datatype_object& type) const override {
    return type.external_size_differs ? stored_shape(type, &datatype_object::external_size)
                                      : type.shape;
  }

  void encode(const typed_data& from, std::byte* to) const override {
    to_external32(from.data, from.count, from.type, to);
  }
  std::size_t decode(std::byte* from, std::size_t size, const typed_data& to) const override {
    return from_external32(from, size, to.type, to.data);
  }
};

/// `Count` is that of the program's conversion functions.
template <class Count>
class registered_representation final : public representation {
 public:
  using conversion = int(void*, MPI_Datatype, Count, void*, MPI_Offset, void*);

  registered_representation(std::string_view called, conversion* read, conversion* write,
                            MPI_Datarep_extent_function* extent, void* extra)
      : representation(called), read_(read), write_(write), extent_(extent), extra_(extra) {}

  [[nodiscard]] bool converts(bool reading) const noexcept override {
    return (reading ? read_ : write_) != nullptr;
  }
  [[nodiscard]] std::size_t size_of(const datatype_object& type) const override {
    return prefix_within(SIZE_MAX, type, 1).stored;
  }
  [[nodiscard]] layout shape_of(const datatype_object& type) const override {
    return stored_shape(type,
                        [this](const datatype_object& basic) { return size_of_basic(basic); });
  }

  void encode(const typed_data& from, std::byte* to) const override {
    convert(write_, from, from.count * from.type.basic_elements, to);
  }
  std::size_t decode(std::byte* from, std::size_t size, const typed_data& to) const override {
    const prefix whole = prefix_within(size, to.type, to.count);
    convert(read_, to, whole.elements, from);
    return whole.in_memory;
  }

 private:
  struct prefix {
    std::size_t elements = 0;
    std::size_t stored = 0;
    std::size_t in_memory = 0;
  };

  [[nodiscard]] std::size_t size_of_basic(const datatype_object& basic) const {
    MPI_Aint extent = 0;
    const int code = extent_(handle_of(basic), &extent, extra_);
    if (code != MPI_SUCCESS || extent <= 0) {
      fail(extent == MPI_UNDEFINED ? MPI_ERR_VALUE_TOO_LARGE : MPI_ERR_CONVERSION,
           "the extent function of '%s' returned %d, and the extent %td for %s", name.c_str(), code,
           extent, basic.name.c_str());
    }
    return extent;
  }

  /// The basic elements of `count` times `type` that fit in `limit` bytes of the file.
  [[nodiscard]] prefix prefix_within(std::size_t limit, const datatype_object& type,
                                     std::size_t count) const {
    prefix found;
    walk_signature(type, count, [&](const datatype_object& basic, std::size_t copies) {
      const std::size_t each = size_of_basic(basic);
      const std::size_t taken = std::min(copies, (limit - found.stored) / each);
      found.elements += taken;
      found.stored += taken * each;
      found.in_memory += taken * basic.shape.size();
      return taken == copies;
    });
    return found;
  }

  void convert(conversion* function, const typed_data& memory, std::size_t elements,
               std::byte* stored) const {
    if (elements == 0) return;
    if (!std::in_range<Count>(elements)) {
      fail(MPI_ERR_VALUE_TOO_LARGE,
           "%zu elements are too many for '%s'; register it with MPI_Register_datarep_c", elements,
           name.c_str());
    }
    const int code = function(const_cast<void*>(memory.base), handle_of(memory.type),
                              static_cast<Count>(elements), stored, 0, extra_);
    if (code != MPI_SUCCESS)
      fail(MPI_ERR_CONVERSION, "a conversion function of '%s' returned %d", name.c_str(), code);
  }

  conversion* read_;
  conversion* write_;
  MPI_Datarep_extent_function* extent_;
  void* extra_;
};

/// Requires the critical section. Never destroyed, as an exit handler may still use a file.
std::vector<std::unique_ptr<const representation>>& representations() {
  static auto* const all = [] {
    auto* built_in = new std::vector<std::unique_ptr<const representation>>;
    built_in->push_back(std::make_unique<representation>("native"));
    built_in->push_back(std::make_unique<representation>("internal"));
    built_in->push_back(std::make_unique<external32_representation>());
    return built_in;
  }();
  return *all;
}

const representation* find_representation(std::string_view name) {
  const critical_section guard;
  for (const auto& each : representations()) {
    if (each->name == name) return each.get();
  }
  return nullptr;
}

}  // namespace

const representation& representation_named(std::string_view name) {
  if (const representation* found = find_representation(name)) return *found;
  fail(MPI_ERR_UNSUPPORTED_DATAREP,
       "the data representation '%s' is not 'native', 'internal' or 'external32', and was not "
       "registered",
       std::string(name).c_str());
}

template <class Count>
void mpi_register_datarep(const char* name,
                          int (*read)(void*, MPI_Datatype, Count, void*, MPI_Offset, void*),
                          int (*write)(void*, MPI_Datatype, Count, void*, MPI_Offset, void*),
                          MPI_Datarep_extent_function* extent, void* extra) {
  the_job();
  const std::string_view text = text_argument(name, "datarep");
  if (text.empty() || text.size() >= MPI_MAX_DATAREP_STRING) {
    fail(MPI_ERR_ARG, "the name has %zu characters, and must have 1 to %d", text.size(),
         MPI_MAX_DATAREP_STRING - 1);
  }
  required(extent, "dtype_file_extent_fn");
  const critical_section guard;
  if (find_representation(text) != nullptr)
    fail(MPI_ERR_DUP_DATAREP, "'%s' exists already; choose another name", name);
  representations().push_back(
      std::make_unique<registered_representation<Count>>(text, read, write, extent, extra));
}

}  // namespace onward::mpi
