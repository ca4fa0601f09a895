// Ranks that Open MPI's mpirun or MPICH's mpiexec has started.
#include "../harness.hpp"

namespace oriel::test {
namespace {

using namespace std::chrono_literals;

int first_set(std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    if (const int number = environment_number(variable, -1); number >= 0) return number;
  }
  return -1;
}

Rank mpirun_rank() { return first_set({"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMI_ID"}); }

TEST(Launched, TheRankAndTheSizeAreTheLaunchers) {
  Node node;
  EXPECT_EQ(node.world().rank(), mpirun_rank());
  EXPECT_EQ(node.world().size(),
            first_set({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MPI_LOCALNRANKS"}));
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

TEST(Launched, AReasonForFailingOfAnyLengthAndSpellingArrivesWhole) {
  const std::string socket = "/no such=\tsocket/" + std::string(1500, 'x') + "+end";
  const Options options{.progress = mpirun_rank() == 1 ? "dataplane:" + socket : "caller"};
  EXPECT_TRUE(fails_with(Errc::bad_option, socket, [&] { Node{options}; }));
}

// The late rank does come, since PMIx 4.2's server may crash if ranks exit during a PMIx fence.
TEST(LaunchedAlone, ALateRankIsAnErrorInTimeAndTheNextNodeJoins) {
  Node first;
  if (mpirun_rank() == 0) {
    EXPECT_TRUE(fails_with(Errc::peer_unreachable, "PMI", [] { Node({.join_timeout = 100ms}); }));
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
