// Ranks that Open MPI's mpirun has started.
#include "harness.hpp"

namespace oriel::test {
namespace {

using namespace std::chrono_literals;

Rank mpirun_rank() { return environment_number("OMPI_COMM_WORLD_RANK", -1); }

TEST(Launched, TheRankAndTheSizeAreTheLaunchers) {
  Node node;
  EXPECT_EQ(node.world().rank(), mpirun_rank());
  EXPECT_EQ(node.world().size(), environment_number("OMPI_COMM_WORLD_SIZE", -1));
}

TEST(Launched, ASizeOverridesTheLauncher) { EXPECT_EQ(Node({.size = 1}).world().size(), 1); }

TEST(Launched, ARankThatCannotJoinTellsTheOthersWhy) {
  const bool is_at_fault = mpirun_rank() == 1;
  const Options options{.progress = is_at_fault ? "dataplane:/no/such/socket" : "caller"};
  EXPECT_TRUE(fails_with(Errc::wire_unavailable, is_at_fault ? "/no/such" : "rank 1 could not join",
                         [&] { Node{options}; }));
  Node node;
  node.world().barrier();
}

// The late rank does come, since PMIx 4.2's server may crash if ranks exit with a meeting open.
TEST(LaunchedAlone, ALateRankIsAnErrorInTimeAndTheNextNodeJoins) {
  Node first;
  if (mpirun_rank() == 0) {
    EXPECT_TRUE(fails_with(Errc::peer_unreachable, "PMIx", [] { Node({.join_timeout = 100ms}); }));
  }
  first.world().barrier();
  if (mpirun_rank() == 1) {
    EXPECT_THROW(Node({.join_timeout = 500ms}), Error);
  }
  Node next;
  next.world().barrier();
}

TEST(NotLaunched, ALaunchersLeftoverVariableIsNamed) {
  EXPECT_TRUE(fails_with(Errc::bad_option, "PMIX_NAMESPACE", [] { Node(); }));
}

}  // namespace
}  // namespace oriel::test
