#include "observe/settings.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <string>

#include <onward/error.hpp>

namespace onward::detail {
namespace {

class given {
 public:
  given(const char* name, const char* value) : name_(name) { ::setenv(name, value, 1); }
  given(const given&) = delete;
  given& operator=(const given&) = delete;
  ~given() { ::unsetenv(name_); }

 private:
  const char* name_;
};

TEST(settings, numbers_take_units) {
  for (const auto& [text, value] : {std::pair{"12", 12ULL},
                                    {" 4k ", 4096},
                                    {"3MiB", 3ULL << 20U},
                                    {"8G", 8ULL << 30U},
                                    {"", 16ULL << 20U}}) {
    const given setting("ONWARD_EAGER_MEMORY", text);
    EXPECT_EQ(setting_number("ONWARD_EAGER_MEMORY"), value) << text;
  }
}

TEST(settings, bad_values_are_refused) {
  for (const auto& [name, value] : {std::pair{"ONWARD_EAGER_MEMORY", "-1"},
                                    {"ONWARD_EAGER_MEMORY", "1.5M"},
                                    {"ONWARD_EAGER_MEMORY", "99999999999999G"},
                                    {"ONWARD_TRANSPORTS", "shm,udp"},
                                    {"ONWARD_TRANSPORTS", ","},
                                    {"ONWARD_COMPLETION", "early"},
                                    {"ONWARD_BACKGROUND_PROGRESS", "2"}}) {
    const given setting(name, value);
    EXPECT_THROW(check_settings(), error) << name << '=' << value;
  }
}

TEST(settings, words_may_have_any_case_and_spacing) {
  const given list("ONWARD_TRANSPORTS", "TCP, shm");
  const given flag("ONWARD_BACKGROUND_PROGRESS", "Off");
  EXPECT_EQ(setting_list("ONWARD_TRANSPORTS"), (std::vector<std::string>{"tcp", "shm"}));
  EXPECT_FALSE(setting_flag("ONWARD_BACKGROUND_PROGRESS"));
}

TEST(settings, the_manual_is_the_table) {
  std::string rows;
  std::ifstream manual(SETTINGS_MANUAL);
  for (std::string line; std::getline(manual, line);) {
    if (line.starts_with("| `ONWARD_")) rows += line + '\n';
  }
  std::string expected;
  for (const setting& entry : all_settings()) {
    expected += "| `" + std::string(entry.name) + "` | " + accepted_values(entry) + " | " +
                std::string(entry.fallback) + " | " + std::string(entry.help) + " |\n";
  }
  EXPECT_EQ(rows, expected);
}

}  // namespace
}  // namespace onward::detail
