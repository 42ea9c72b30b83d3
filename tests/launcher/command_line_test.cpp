// How options, variables and files work together.
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "outcome.hpp"
#include "text_file.hpp"

namespace onward::mpiexec {
namespace {

using command_lines = with_files;

TEST_F(command_lines, give_way_to_the_command_line) {
  const std::string got =
      outcome({"-hosts", "z", "--timeout", "5", "--bind-to", "none", "p"},
              {"HYDRA_HOST_FILE=missing", "MPIEXEC_TIMEOUT=9", "HYDRA_BINDING=core"});
  EXPECT_TRUE(got.starts_with("seats z;") && got.find("timeout=5;") != std::string::npos) << got;
}

struct line_case {
  const char* environment;
  const char* line;
  const char* effect;
};

void check_lines(std::initializer_list<line_case> cases) {
  for (const auto& [environment, line, effect] : cases) {
    const std::string got = outcome(shell_words(line), shell_words(environment));
    EXPECT_NE(got.find(effect), std::string::npos) << environment << ' ' << line << " gave " << got;
  }
}

TEST_F(command_lines, take_the_last_word_on_a_setting) {
  std::filesystem::create_directory(".openmpi");
  std::ofstream(".openmpi/mca-params.conf") << "btl = tcp,self\n";
  check_lines({
      {"OMPI_MCA_mpi_ft_enable=1", "--mca mpi_ft_enable 0 p", "with ;"},
      {"OMPI_MCA_rmaps_base_no_oversubscribe=1", "--mca rmaps_base_no_oversubscribe 0 -n 9 p",
       "oversubscribe=1"},
      {"I_MPI_PIN_PROCESSOR_LIST=0,1", "-genv I_MPI_PIN_PROCESSOR_LIST 4,5 p", "seats a4 a5"},
      {"I_MPI_PIN=0", "-genv I_MPI_PIN 1 -genv I_MPI_PIN_DOMAIN core p", "seats a0-1 a2-3"},
      {"I_MPI_FABRICS=tcp", "-genv I_MPI_FABRICS shm:ofi p",
       "with I_MPI_FABRICS=shm:ofi ONWARD_PREFER_OFI=1;"},
      {"MPIEXEC_PORT_RANGE=1:2", "-genv MPIEXEC_PORT_RANGE 3:4 p", "ONWARD_TCP_PORTS=3-4 "},
      {"I_MPI_PERHOST=allcores", "-hosts a -ppn 1 p", "seats a0-7;"},
      {"HOME=.", "p", "with ONWARD_TRANSPORTS=tcp;"},
      {"HOME=. OMPI_MCA_btl=vader", "p", "with ONWARD_TRANSPORTS=shm;"},
      {"HOME=. ONWARD_TRANSPORTS=verbs", "p", "with ;"},
      {"OMPI_MCA_btl=tcp ONWARD_TRANSPORTS=verbs", "p", "btl=tcp, as ONWARD_TRANSPORTS is set"},
      {"OMPI_MCA_btl=tcp ONWARD_TRANSPORTS=tcp", "p", "notes=;"},
      {"ONWARD_TRANSPORTS=verbs", "--mca btl tcp p", "with ONWARD_TRANSPORTS=tcp;"},
      {"MPIEXEC_PORT_RANGE=1:2 OMPI_MCA_btl_tcp_port_min_v4=5 ONWARD_TCP_PORTS=3-4", "p", "with ;"},
      {"OMPI_MCA_rmaps_base_mapping_policy=slot:PE=2", "--map-by core -n 2 p", "seats a0-1 a2-3;"},
      {"I_MPI_PIN_PROCESSOR_LIST=4,5", "--map-by slot:PE=2 -n 2 p", "seats a0-3 a4-7;"},
      {"OMPI_MCA_rmaps_base_mapping_policy=node:nolocal", "p", "seats a0-3 a4-7;"},
      {"OMPI_MCA_rmaps_base_mapping_policy=node:nolocal", "--map-by slot p", "a4-7 localhost"},
      {"OMPI_MCA_rmaps_base_mapping_policy=node", "--map-by slot:nolocal p", "seats a0-3 a4-7;"},
      {"I_MPI_PIN_DOMAIN=2", "--map-by slot:PE=2 -n 2 p", "seats a0-3 a4-7;"},
      {"", "--mca btl ^vader,tcp,openib,uct --mca pml ucx p", "with ;"},
      {"OMPI_MCA_pml=ucx", "--mca btl tcp --mca pml ^ucx p", "with ONWARD_TRANSPORTS=tcp;"},
  });
}

TEST_F(command_lines, say_where_the_other_launchers_would_differ) {
  std::ofstream("turns") << "a\nb\na\nb\n";
  std::ofstream("bare") << "a\nb\n";
  check_lines({
      {"", "-f turns p", "add --map-by cycle"},
      {"", "-hosts a,b -ppn 2 -n 8 p", "add --map-by cycle"},
      {"", "-hosts a,b -ppn 2 -n 4 p", "notes=;"},
      {"", "-f turns --map-by cycle --bind-to none p", "seats a b a b;"},
      {"HYDRA_MAPPING=cycle", "-hosts a:2,b --bind-to none -n 4 p : -n 3 q",
       "seats a a b a a b a;"},
      {"", "-hosts a,a,b,b -ppn 1 p", "notes=;"},
      {"", "-hosts a,a,b,b -ppn 1 --map-by cycle --bind-to none -n 4 p", "seats a b a b;"},
      {"", "-hosts a,b,a,b p", "add --map-by cycle"},
      {"", "--hostfile bare p", "not one for each core"},
      {"", "--hostfile bare -n 2 p", "notes=;"},
      {"", "--hostfile turns p", "notes=;"},
      {"", "--hostfile bare -n 1 -host c p", "c is not in the host file"},
      {"", "--map-by ppr:1:socket -n 5 p", "places 4 of 5 ranks"},
      {"", "-N 1 -n 3 p", "places 2 of 3 ranks"},
      {"", "-N 1 -n 2 p", "notes=;"},
      {"", "-x UCX_NET_DEVICES=mlx5_0:1 p", "ignoring UCX_NET_DEVICES=mlx5_0:1; set ONWARD_"},
      {"UCX_LOG_LEVEL=info FI_PROVIDER=efa MPICH_CC=cc", "p", "notes=;"},
      {"", "-envnone p : q", "-envnone holds for all programs"},
      {"", "--mca btl_tcp_if_include lo --mca btl_tcp_if_exclude docker0 p", "not both"},
      {"I_MPI_OFFLOAD_PIN=0", "p", "notes=;"},
      {"I_MPI_OFFLOAD_DEVICES=0", "p", "; and unset it"},
  });
}

TEST(command_line, says_when_a_later_program_stays_on_this_host) {
  const auto notes = [](const char* line) {
    return place_ranks(parse_options(shell_words(line)), {{"localhost", 2}},
                       assume_topology(synthetic_topology("pu:1")))
        .notes;
  };
  EXPECT_EQ(notes("-H a,b -n 1 p : -n 1 q"),
            words{"q runs on this host, as -host is for one program; -hosts is for all"});
  EXPECT_EQ(notes("-n 1 p : -H a,b q"), words{});
  EXPECT_EQ(notes("-hosts a,b -H a p : q"), words{});
}

TEST_F(command_lines, obey_the_rarer_forms) {
  check_lines({
      {"", "--bind-to none -hosts a,b -n 2 -ppn 1 p : -n 4 -ppn 2 q", "seats a b a a b b;"},
      {"I_MPI_PERHOST=allcores", "-hosts a p", "seats a0-1 a2-3 a4-5 a6-7;"},
      {"I_MPI_PIN_PROCESSOR_LIST=allcores:map=scatter", "p", "seats a0-1 a4-5 l"},
      {"", "--bind-to cpu-list:ordered --cpu-list 3,1 p", "seats a6-7 a2-3 l"},
      {"", "--map-by socket --rank-by socket:span -hosts a:3,b p", "seats a0-3 a4-7 b0-3 a0-3;"},
      {"", "--map-by socket --rank-by core:span -hosts a:3,b p", "seats a0-3 a0-3 a4-7 b0-3;"},
      {"", "--map-by socket --rank-by l3cache:span p", "name different objects"},
      {"", "--rank-by node:span p", "seats a0-3 localhost0-3 a4-7"},
      {"", "--rank-by frob:slot p", "--rank-by takes"},
      {"", "--set-env A=1 p", "with A=1;"},
      {"", "--mca btl_openib_pkey 0x8002 p", "ONWARD_VERBS_PKEY=0x8002;"},
      {"A_1=1 B=2", "-genvnone -x A_* p", "exported=A_1;"},
      {"A=1", "-genvnone -x A p", "with A=1;"},
      {"HYDRA_ENV=NONE", "p", "exported=;"},
      {"", "--map-by pe-list=3,1:ordered --bind-to core p", "seats a6-7 a2-3 l"},
      {"", "--cpu-bind mask:0x6:A0 p", "seats a1-2 a5,7 l"},
      {"", "--output-filename d:nojobid p", "out=d/rank.%R/stdout;"},
      {"", "--output-filename d:nocopy,nojobid p", "only=1"},
      {"", "--output dir=d:NOJOBID:nocopy p", "out=d/rank.%R/stdout;"},
      {"", "--mca btl_vader_single_copy_mechanism emulated p", "ONWARD_SHM_ATTACH=never;"},
      {"", "-usize INFINITE p", "notes=ignoring -usize INFINITE"},
      {"I_MPI_FABRICS=shm:ofi I_MPI_OFI_PROVIDER=tcp", "p", "ONWARD_TRANSPORTS=shm,tcp;"},
  });
}

TEST_F(command_lines, pin_as_intel_mpi_does) {
  check_lines({
      {"I_MPI_PIN_DOMAIN=[0x6,A0]", "p", "seats a1-2 a5,7 l"},
      {"I_MPI_PIN_DOMAIN=[3,0]", "p", "takes masks that each hold a CPU"},
      {"I_MPI_PIN_DOMAIN=[3,g]", "p", "takes masks in hexadecimal"},
      {"I_MPI_PIN_ORDER=bunch", "-genv I_MPI_PIN_DOMAIN core p", "seats a0-1 a4-5 l"},
      {"I_MPI_PIN_ORDER=scatter", "-rr -genv I_MPI_PIN_DOMAIN core p",
       "seats a0-1 localhost0-1 a4-5 l"},
      {"I_MPI_PIN_ORDER=scatter", "-hosts a -n 4 p", "seats a0-1 a4-5 a2-3 a6-7;"},
      {"I_MPI_PIN_DOMAIN=socket:compact", "p", "seats a0-3 a4-7 l"},
      {"I_MPI_PIN_DOMAIN=omp OMP_NUM_THREADS=2 I_MPI_PIN_CELL=core", "p", "seats a0-3 a4-7 l"},
      {"I_MPI_PIN_DOMAIN=omp OMP_NUM_THREADS=2 I_MPI_PIN_CELL=unit", "p", "seats a0-1 a2-3 l"},
      {"", "-binding pin=off;domain=core p", "seats a a l"},
      {"", "-binding 'pin=1;cell=core;domain=cell;order=scatter' p", "seats a0-1 a4-5 l"},
      {"", "-binding map=bunch;cell=unit p", "seats a0 a4 l"},
      {"", "-binding map=7,2 p", "seats a7 a2 l"},
      {"", "-binding map=[6,a0] p", "seats a1-2 a5,7 l"},
      // A program's variables are its own.
      {"", "-hosts a -env I_MPI_PIN 0 -n 1 p : -n 2 q", "seats a a0-3 a4-7;"},
      {"", "-hosts a -env I_MPI_PIN_PROCS 7 -n 1 p : -env I_MPI_PIN_PROCS 1,2 -n 2 q",
       "seats a7 a1 a2;"},
      {"", "-hosts a,b -env I_MPI_PIN_PROCS 7 -n 1 p : -n 1 q", "seats a7 b0-7;"},
      {"I_MPI_PIN_PROCS=5,6", "-hosts a -n 1 p : -n 1 q", "seats a5 a6;"},
  });
}

TEST_F(command_lines, keep_the_lines_of_a_file_of_programs_apart) {
  std::ofstream("first") << "-x A=1 -n 1 p\n-n 2 q\n";
  std::ofstream("second") << "-x A=1\n-n 1 p\n-hostfile other -n 2 q\n";
  std::ofstream("other") << "d\n";
  check_lines({
      {"", "--app first", "with A=1; runs q in  by  with ;"},
      {"", "--app second", "with A=1; runs q in  by  with A=1;"},
      {"", "--bind-to none -hostfile hosts --map-by seq --app first", "seats c b c;"},
      {"", "--bind-to none -hostfile hosts --app second", "seats c d d;"},
  });
}

TEST_F(command_lines, read_files_of_programs) {
  const auto read = [](const std::string& contents) {
    std::ofstream("file") << contents;
    return outcome({"-wdir", "d", "--app", "file"}, {});
  };
  const std::string clean = read("-genv A 1\n-n 1 p 'x y'\n-n 2 -env B 2 q\n");
  EXPECT_NE(clean.find("runs p x y in d by  with A=1; runs q in d by  with A=1 B=2;"),
            std::string::npos)
      << clean;
  for (const char* form :
       {"\xef\xbb\xbf# jobs\r\n-genv A 1\r\n\r\n\t-n 1  p \"x y\" # one\r\n-n 2 -env B 2 q",
        "-genv A=1 -n 1 p x\\ y :\n-n\xc2\xa0"
        "2 \\\n  -env B=2 q\n",
        "-genv A 1 -n 1 p 'x y' : -n 2 -env B 2 q\n"}) {
    EXPECT_EQ(read(form), clean) << form;
  }
  EXPECT_EQ(read("p 'x#y' \\\n z\n"), read("p 'x#y' z # \\\n\n"));
  EXPECT_EQ(read("p x \\"), read("p x\n"));
  EXPECT_EQ(read("p x\\\\\nq\n"), read("p 'x\\' : q\n"));
  const std::pair<const char*, const char*> faults[] = {
      {"p x#y \\\n z\n", "file:1: the line ends with a backslash"},
      {"-n 1 p\n-n 1 q 'x\n", "file:2: '-n 1 q 'x' has a quotation mark"},
      {"-n 1 p\n\n-n 2\nq\n", "file:3: a count of ranks has no program"},
      {"-n 1 --frob p\n", "file:1: unknown option"},
      {"--app file\n", "file:1: one file of programs cannot name another"},
      {"# none\n", "file: no programs"},
  };
  for (const auto& [contents, cause] : faults) {
    EXPECT_TRUE(read(contents).starts_with(cause)) << read(contents);
  }
}

TEST_F(command_lines, name_the_bad_line_of_a_tuning_file) {
  for (const char* line :
       {"btl tcp", "-n 4", "two words = 1", "mca_param_files = file", "rmaps_x = 1"}) {
    std::ofstream("file") << "# first\n" << line;
    EXPECT_TRUE(outcome({"--tune", "file", "p"}, {}).starts_with("file:2: ")) << line;
  }
}

}  // namespace
}  // namespace onward::mpiexec
