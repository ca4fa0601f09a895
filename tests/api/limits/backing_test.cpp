// Memory that the kernel would map but could not back. The lab's guest sets up each limit.
#include "../harness.hpp"
#include "workloads.hpp"

namespace oriel::test {
namespace {

TEST(StrictOvercommit, FailsAWindowPastTheCommitLimitOnEveryRankAndNothingElse) {
  Node node(quiet_options());
  Group& world = node.world();
  const std::size_t limit = proc_figure("/proc/meminfo", "CommitLimit:") * kibibyte;
  EXPECT_ERROR(out_of_memory, Window<char>::allocate(world, world.rank() == 0 ? limit : 0));
  use_windows(node);
}

TEST(NoHugepagesAllowed, FramesFallBackToOrdinaryPages) {
  ASSERT_GE(proc_figure("/proc/meminfo", "HugePages_Free:"), 8U);
  Node node({.wire = "memif"});
  pass_messages(node);
}

TEST(NoHugepagesAllowed, ANicIsRefused) {
  EXPECT_ERROR_NAMING(wire_unavailable, "DPDK did not start", Node());
}

}  // namespace
}  // namespace oriel::test
