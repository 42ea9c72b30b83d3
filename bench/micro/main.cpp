#include "micro.hpp"

namespace onward::micro {
namespace {
job* running_job = nullptr;
}

job& the_job() { return *running_job; }

}  // namespace onward::micro

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  onward::job job;
  onward::micro::running_job = &job;
  const bool ran = benchmark::RunSpecifiedBenchmarks() > 0;
  benchmark::Shutdown();
  return ran ? 0 : 1;
}
