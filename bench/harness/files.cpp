#include "files.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <system_error>

namespace onward::bench {
namespace {

namespace fs = std::filesystem;

struct file_closer {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using unique_file = std::unique_ptr<std::FILE, file_closer>;

std::system_error file_error(const char* action, const std::string& path) {
  return {errno, std::generic_category(), std::string("cannot ") + action + " " + path};
}

/// A link or a device, such as /dev/stdout, must be written through and not replaced.
bool replaceable(const std::string& path) {
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(path, ignored);
  return !fs::exists(status) || fs::is_regular_file(status);
}

}  // namespace

std::string read_file(const std::string& path) {
  const unique_file file(std::fopen(path.c_str(), "rb"));
  if (!file) throw file_error("read", path);
  std::string content;
  char block[1 << 14];
  while (const std::size_t got = std::fread(block, 1, sizeof block, file.get())) {
    content.append(block, got);
  }
  if (std::ferror(file.get()) != 0) throw file_error("read", path);
  return content;
}

void write_file(const std::string& path, std::string_view content) {
  const std::string draft = replaceable(path) ? path + "." + std::to_string(getpid()) : path;
  const unique_file file(std::fopen(draft.c_str(), "wb"));
  if (file && std::fwrite(content.data(), 1, content.size(), file.get()) == content.size() &&
      std::fflush(file.get()) == 0 &&
      (draft == path || std::rename(draft.c_str(), path.c_str()) == 0)) {
    return;
  }
  const int cause = errno;
  if (draft != path) std::remove(draft.c_str());
  errno = cause;
  throw file_error("write", path);
}

void require_writable(const std::string& path) {
  const fs::path decisive = replaceable(path) ? fs::absolute(path).parent_path() : fs::path(path);
  errno = EISDIR;
  if (fs::is_directory(path) || access(decisive.c_str(), W_OK) != 0) {
    throw file_error("write", path);
  }
}

fs::path own_prefix() { return fs::read_symlink("/proc/self/exe").parent_path().parent_path(); }

fs::path cache_folder() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && *cache != '\0') return fs::path(cache) / "onward";
  const char* home = std::getenv("HOME");
  return fs::path(home != nullptr ? home : ".") / ".cache/onward";
}

scratch_folder::scratch_folder(const fs::path& parent) {
  fs::create_directories(parent);
  std::string name = parent / "onward-bench.XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw file_error("make a folder in", parent);
  path_ = name;
}

scratch_folder::~scratch_folder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace onward::bench
