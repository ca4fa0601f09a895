// Two hosts with default settings, in real time. The simulation has the other cases, and the limit.
#include <unistd.h>

#include <csignal>
#include <thread>

#include "../harness.hpp"

namespace oriel::test {
namespace {

using namespace std::chrono_literals;

// Two jobs run side by side, each on a network of its own. Rank 1 stops, and one network is cut.
TEST(ByDefault, AHostThatIsCutOffIsLostAndAStoppedRankIsNot) {
  Node cut;
  Node intact({.wire = "af_packet:wire1", .progress = "caller"});
  cut.world().barrier();
  if (launched_rank() == 1) {
    const Word process = getpid();
    intact.world().send_synchronous(0, 1, std::span(&process, 1));
    std::raise(SIGSTOP);
    intact.world().send_synchronous(0, 2, {});
    _exit(0);
  }
  const auto stopped = static_cast<pid_t>(receive_word(intact.world(), 1, 1));
  wait_until_stopped(stopped);
  EXPECT_TRUE(shell("ip -n $ROUTER link set port1 down"));

  EXPECT_ERROR_NAMING(peer_lost, "rank 1", cut.world().receive(1, 2, {}, 60s));
  EXPECT_ERROR(timed_out, intact.world().receive(1, 2, {}, 2s));
  kill(stopped, SIGCONT);
  EXPECT_NO_THROW(intact.world().receive(1, 2, {}));
}

}  // namespace
}  // namespace oriel::test
