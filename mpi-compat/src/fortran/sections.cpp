#include "fortran/sections.hpp"

#include <cstring>
#include <vector>

#include "core/errors.hpp"
#include "data/datatype.hpp"
#include "entries.hpp"
#include "point_to_point/request_pool.hpp"

namespace onward::mpi::fortran {

class staging_area {
 public:
  staging_area(const section& original, direction way)
      : original_(original), way_(way), bytes_(original.runs() * original.run_size) {
    copy_in();
  }

  [[nodiscard]] void* data() noexcept { return bytes_.data(); }
  [[nodiscard]] std::size_t size() const noexcept { return bytes_.size(); }

  /// Also for results, since a call may leave a part of them as it is.
  void copy_in() {
    for_each_run(
        [&](std::byte* run, std::byte* copy) { std::memcpy(copy, run, original_.run_size); });
    if (way_ != direction::in) before_ = bytes_;
    fresh_ = true;
  }

  /// Only the elements that changed: other calls may have received into the rest meanwhile.
  void copy_out() noexcept {
    if (!std::exchange(fresh_, false) || way_ == direction::in) return;
    const std::size_t each = original_.element_size;
    for_each_run([&](std::byte* run, const std::byte* copy) {
      const std::byte* old = &before_[copy - bytes_.data()];
      for (std::size_t at = 0; at < original_.run_size; at += each) {
        if (std::memcmp(copy + at, old + at, each) != 0) std::memcpy(run + at, copy + at, each);
      }
    });
  }

 private:
  template <class Visit>
  void for_each_run(Visit visit) noexcept {
    std::array<std::ptrdiff_t, section::max_rank> index{};
    std::ptrdiff_t offset = 0;
    for (std::size_t done = 0; done < bytes_.size(); done += original_.run_size) {
      visit(original_.first + offset, &bytes_[done]);
      for (int i = 0; i < original_.rank; ++i) {
        const section::axis& axis = original_.axes[i];
        offset += axis.step;
        if (++index[i] < axis.extent) break;
        offset -= axis.step * std::exchange(index[i], 0);
      }
    }
  }

  section original_;
  direction way_;
  std::vector<std::byte> bytes_;
  std::vector<std::byte> before_;
  bool fresh_ = false;
};

namespace {

/// Takes the place of a collective request's extension, and passes everything on to that.
class staging_extension final : public request_extension {
 public:
  staging_extension(ref<request_extension> inner, std::shared_ptr<staging_area> area) noexcept
      : area_(std::move(area)), inner_(std::move(inner)) {}

  static void attach(request_slot& slot, const std::shared_ptr<staging_area>& area) {
    if (slot.form == request::form_t::sent) return area->copy_out();
    slot.extension = make_ref<staging_extension>(slot.extension, area);
  }

  void conclude(MPI_Status* status) override {
    inner_->conclude(status);
    area_->copy_out();
  }
  void end() override { inner_->end(); }
  void cancel(request_slot& slot) override { inner_->cancel(slot); }
  bool free(request_slot& slot) override { return inner_->free(slot); }

  request_slot* launch(annotated* scope) override {
    area_->copy_in();
    request_slot* work = inner_->launch(scope);
    attach(*work, area_);
    return work;
  }

 private:
  std::shared_ptr<staging_area> area_;
  ref<request_extension> inner_;
};

/// The datatypes that lead up to a section's. They are freed with it.
class type_builder {
 public:
  type_builder() = default;
  type_builder(const type_builder&) = delete;
  ~type_builder() {
    for (MPI_Datatype& each : made_) unshare_type(each);
  }

  MPI_Datatype repeat(MPI_Datatype type, MPI_Count times, MPI_Aint step) {
    MPI_Datatype result = MPI_DATATYPE_NULL;
    check(entry::Type_create_hvector(call, nullptr, true, times, 1, step, type, &result));
    return made_.emplace_back(result);
  }

  /// One of each part, committed. The caller frees it.
  static MPI_Datatype join(const std::vector<MPI_Datatype>& parts,
                           const std::vector<MPI_Aint>& offsets) {
    const std::vector<int> ones(parts.size(), 1);
    MPI_Datatype result = MPI_DATATYPE_NULL;
    check(entry::Type_create_struct(call, nullptr, true, std::ssize(parts), ones.data(),
                                    offsets.data(), parts.data(), &result));
    check(entry::Type_commit(call, nullptr, &result));
    return result;
  }

 private:
  static constexpr const char* call = "an array section of mpi_f08";

  static void check(int code) {
    if (code != MPI_SUCCESS) throw handled_error{code};
  }

  std::vector<MPI_Datatype> made_;
};

/// A datatype that only repeats one basic type, without gaps, may be spread over several runs.
void reduce_to_basic(MPI_Count& count, MPI_Datatype& handle) {
  const datatype_object& whole = committed_type(handle);
  const datatype_object* basic = &whole;
  while (basic->members.size() == 1) basic = basic->members.front().type.get();
  if (!basic->members.empty() || basic->shape.size() == 0 || !whole.shape.contiguous(2) ||
      whole.shape.true_lower_bound() != 0) {
    return;
  }
  count = static_cast<MPI_Count>(bytes_in(count, whole.shape.size()) / basic->shape.size());
  handle = handle_of(*basic);
}

/// The first `count` times `type` of a section.
MPI_Datatype type_of_section(const section& array, MPI_Count count, MPI_Datatype type) {
  reduce_to_basic(count, type);
  const layout& shape = type_of(type).shape;
  const std::ptrdiff_t extent = shape.extent();
  const layout::run footprint = shape.footprint(1);
  if (extent <= 0 || array.run_size % extent != 0 || footprint.offset < 0 ||
      footprint.offset + static_cast<std::ptrdiff_t>(footprint.size) > extent) {
    fail(MPI_ERR_TYPE,
         "the datatype reaches across the gaps of the array section; describe the section by its "
         "elements' datatype, or pass a contiguous array");
  }
  const auto per_run = static_cast<MPI_Count>(array.run_size / extent);
  if (const auto held = per_run * static_cast<MPI_Count>(array.runs()); count > held) {
    fail(MPI_ERR_COUNT, "the count is %lld, but the array section holds only %lld", count, held);
  }

  // Written in the section's extents, the count is so many whole slices along the last axis, then
  // so many along the one before, and so on.
  type_builder builder;
  std::vector<section::axis> axes{{per_run, extent}};
  axes.insert(axes.end(), array.axes.begin(), array.axes.begin() + array.rank);
  std::vector<MPI_Datatype> slices{type};
  std::vector<MPI_Count> sizes{1};
  for (std::size_t i = 0; i + 1 < axes.size(); ++i) {
    slices.push_back(builder.repeat(slices[i], axes[i].extent, axes[i].step));
    sizes.push_back(sizes[i] * axes[i].extent);
  }
  std::vector<MPI_Datatype> parts;
  std::vector<MPI_Aint> offsets;
  MPI_Aint offset = 0;
  for (std::size_t i = axes.size(); i-- != 0; count %= sizes[i]) {
    const MPI_Count whole = count / sizes[i];
    if (whole == 0) continue;
    parts.push_back(builder.repeat(slices[i], whole, axes[i].step));
    offsets.push_back(offset);
    offset += whole * axes[i].step;
  }
  return type_builder::join(parts, offsets);
}

}  // namespace

void* first_address(const void* descriptor) { return section(descriptor).first; }

void* contiguous_address(const void* descriptor) {
  const section array(descriptor);
  if (!array.contiguous()) {
    fail(MPI_ERR_BUFFER, "the array section has gaps; this call needs a contiguous array");
  }
  return array.first;
}

typed_section::typed_section(const void* descriptor, MPI_Count elements, int type)
    : count(static_cast<int>(elements)), large_count(elements), datatype(type) {
  const section array(descriptor);
  address = array.first;
  if (array.contiguous() || elements <= 0) return;
  made_ = type_of_section(array, elements, abi::from_integer<MPI_Datatype>(type));
  large_count = count = 1;
  datatype = abi::to_integer(made_);
}

typed_section::~typed_section() {
  if (made_ != MPI_DATATYPE_NULL) unshare_type(made_);
}

staged_section::staged_section(const void* descriptor, direction way) {
  const section array(descriptor);
  if (!array.contiguous()) area_ = std::make_shared<staging_area>(array, way);
  address_ = area_ ? area_->data() : array.first;
}

void staged_section::copy_out() noexcept { area_->copy_out(); }

void staged_section::check_reach(MPI_Count count, int type) const {
  const layout& shape = committed_type(abi::from_integer<MPI_Datatype>(type)).shape;
  const layout::run reach = shape.footprint(count);
  if (reach.size != 0 && (reach.offset < 0 || reach.offset + reach.size > area_->size())) {
    fail(MPI_ERR_COUNT, "a count of %lld reaches beyond the array section, which has %zu bytes",
         count, area_->size());
  }
}

void staged_section::leave_to(int request) {
  if (!area_) return;
  staging_extension::attach(request_of(abi::from_integer<MPI_Request>(request)), area_);
  area_.reset();
}

}  // namespace onward::mpi::fortran
