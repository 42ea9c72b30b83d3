#include "host_file.hpp"

#include <gtest/gtest.h>

#include "failure.hpp"
#include "rank_file.hpp"

namespace onward::mpiexec {
namespace {

using namespace std::string_literals;

// The hosts as "a:4 b:2", or the message of the failure.
std::string hosts_in(std::string_view contents) {
  try {
    words shown;
    for (const host_entry& host : parse_host_file(contents, "nodes")) {
      shown.push_back(host.name + ':' + std::to_string(host.slots));
    }
    return join(shown, " ");
  } catch (const failure& cause) {
    return cause.what();
  }
}

std::string as_utf16(std::string_view ascii, bool big_endian) {
  std::string bytes = big_endian ? "\xfe\xff" : "\xff\xfe";
  for (const char c : ascii) bytes += big_endian ? "\0"s + c : c + "\0"s;
  return bytes;
}

TEST(host_file, gives_the_same_job_however_it_is_saved) {
  const std::string forms[] = {
      "a.example.org:4\nb:2\n",
      "a.example.org slots=4\nb slots=2 max_slots=8\n",
      "a.example.org:4\r\nb:2\r\n",
      "a.example.org:4\rb:2\r",
      "a.example.org:4\nb:2",
      "\xef\xbb\xbf"s + "a.example.org:4\nb:2\n",
      "\t a.example.org\tslots=4 \t\n\n\n  b \t slots = 2\n",
      "# r\xc3\xa9sum\xc3\xa9\na.example.org:4 # four\n#c:9\nb:2#two\n",
      "A.Example.ORG SLOTS=4\nB Max-Slots=2\n",
      "a.example.org\xc2\xa0slots=4\nb : 2\n",
      "a.example.org:3\nb\na.example.org\nB\n",
      "a.example.org \\\n slots=4 # C:\\\nb:2\n",
      "a.example.org cpu=4\nb:2 slots=2\n",
      as_utf16("a.example.org:4\r\nb:2\r\n", false),
      as_utf16("a.example.org:4\r\nb:2\r\n", true),
  };
  for (const std::string& form : forms) {
    EXPECT_EQ(hosts_in(form), "a.example.org:4 b:2") << quote(form);
  }
}

TEST(host_file, keeps_names_and_addresses_whole) {
  EXPECT_EQ(hosts_in("a.x\na.y\n10.0.0.1:2\nMe@Host\n"), "a.x:1 a.y:1 10.0.0.1:2 Me@host:1");
  EXPECT_EQ(hosts_in("a:2 user=Me\nb username=you\n"), "Me@a:2 you@b:1");
  EXPECT_EQ(hosts_in("::1\n[FD00::1]:4\nfd00::1:2 slots=3\nfe80::1%eth0:2\nfd00::\n"),
            "::1:1 fd00::1:4 fd00::1:2:3 fe80::1%eth0:2 fd00:::1");
}

TEST(host_file, names_the_line_and_the_cause) {
  const std::pair<std::string, std::string> cases[] = {
      {"b 4", "'4' follows the host 'b'"},
      {"b c", "'c' follows the host 'b'"},
      {"b,c", "'b,c' is not a host name"},
      {"b[1-4]", "is not a host name"},
      {"-oProxyCommand", "is not a host name"},
      {"b;reboot", "is not a host name"},
      {"slots=4", "is not a host name"},
      {"b\0c"s, "'b\\x00c' is not a host name"},
      {"b:4 slots=2", "given as both 2 and 4"},
      {"b:-1", "'-1' is not a whole number"},
      {"b:", "'' is not a whole number"},
      {"b slots=2.5", "'2.5' is not a whole number"},
      {"b slots=99999999999", "is not a whole number"},
      {"me@b user=you", "'you@me@b' is not a host name"},
      {"b slot=4", "'slot' is not known"},
      {"b slots=4 max_slots=2", "more than max_slots=2"},
      {"fd00::1:4", "write [fd00::1:4] or [fd00::1]:4"},
  };
  for (const auto& [line, cause] : cases) {
    const std::string message = hosts_in("# first\r\na\r\n" + line + "\r\n");
    EXPECT_TRUE(message.starts_with("nodes:3: ") && message.find(cause) != std::string::npos)
        << quote(line) << " gave " << message;
  }
  EXPECT_TRUE(hosts_in("\n# none\n").starts_with("nodes: no hosts"));
}

TEST(host_file, reads_grid_engine) {
  EXPECT_EQ(parse_grid_engine_hosts(
                "a 4 all.q@a UNDEFINED\r\nB\t2 q@b 0,0:0,1\na 1 long.q@a <NULL>", "pe"),
            (host_list{{"a", 5}, {"b", 2}}));
  EXPECT_THROW(parse_grid_engine_hosts("a\n", "pe"), failure);
}

TEST(rank_file, gives_the_same_job_however_it_is_saved) {
  const std::vector<rank_line> wanted{
      {"a", {{1, {0, 1}}, {1, {3}}}}, {"b", {{0, {}}, {1, {2}}}}, {"+n1", {}}};
  const std::string forms[] = {
      "rank 0=a slot=1:0-1,3\nrank 1=b slot=0:*;1:2\nrank 2=+n1\n",
      "\xef\xbb\xbf# ranks\r\nRANK 2 = +N1\r\n\r\n rank\t1=B  Slot = 0:*,1:2 # two\r\nrank 0=a "
      "slots=1:0-1, 3",
      as_utf16("rank 0=a slot=1:0-1,3\r\nrank 1=b slot=0:*;1:2\r\nrank 2=+n1", false),
  };
  for (const std::string& form : forms) {
    EXPECT_TRUE(parse_rank_file(form, "ranks") == wanted) << quote(form);
  }
}

TEST(rank_file, names_the_line_and_the_cause) {
  const std::pair<const char*, const char*> cases[] = {
      {"rank 0=b", "ranks:2: rank 0 has a line already"},
      {"rank 2=b", "ranks: rank 1 has no line"},
      {"rank one=b", "ranks:2: 'one' is not a rank"},
      {"1=b slot=0", "ranks:2: '1=b slot=0' is not of the form"},
      {"rank 1=b 0", "ranks:2: '0' follows the host"},
      {"rank 1=b slot=0 1", "ranks:2: '1' follows the slot"},
      {"rank 1=b slot=3-1", "ranks:2: the slot '3-1'"},
      {"rank 1=b;c", "ranks:2: 'b;c' is not a host name"},
  };
  for (const auto& [line, cause] : cases) {
    try {
      parse_rank_file("rank 0=a\n"s + line, "ranks");
      ADD_FAILURE() << line << " was taken";
    } catch (const failure& got) {
      EXPECT_TRUE(std::string_view(got.what()).starts_with(cause)) << got.what();
    }
  }
}

TEST(host_file, reads_slurm_task_counts) {
  EXPECT_EQ(parse_slurm_hosts({"a", "b", "c"}, "4(x2),1"),
            (host_list{{"a", 4}, {"b", 4}, {"c", 1}}));
  for (const char* counts : {"", "4", "4(x3)", "4(x0),1", "four,1"}) {
    EXPECT_THROW(parse_slurm_hosts({"a", "b"}, counts), failure) << counts;
  }
}

}  // namespace
}  // namespace onward::mpiexec
