#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace onward::bench {

// These throw std::system_error, with the path.

std::string read_file(const std::string& path);
/// Replaces a regular file at one stroke, so that a failure leaves the old one.
void write_file(const std::string& path, std::string_view content);
/// Finds out before a long run that its results could not be saved.
void require_writable(const std::string& path);

/// The prefix that this program was installed in, or its build tree, which has the same shape.
std::filesystem::path own_prefix();
/// Onward's folder in the user's cache.
std::filesystem::path cache_folder();

/// A new folder that goes away with its contents.
class scratch_folder {
 public:
  explicit scratch_folder(const std::filesystem::path& parent);
  ~scratch_folder();
  scratch_folder(const scratch_folder&) = delete;
  scratch_folder& operator=(const scratch_folder&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace onward::bench
