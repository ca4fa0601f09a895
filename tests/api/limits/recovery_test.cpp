// Jobs under `oriel run --recover` that run into a limit.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "../../scratch.hpp"
#include "../harness.hpp"
#include "refusals.hpp"
#include "workloads.hpp"

namespace oriel::test {
namespace {

void use_recovery(Node& node) {
  static_cast<void>(node.restore());
  pass_messages(node);
  static const std::array<char, 2 * mebibyte> state{};
  node.checkpoint(state);
  run_collectives(node);
}

template <class Work>
void run_rank(Work work) noexcept {
  const std::error_code code = code_from([&] {
    Node node(quiet_options());
    work(node);
  });
  if (heap_refuser->disarm() || code) std::_Exit(got_an_error);
}

// The ranks of the jobs below.

TEST(RecoveringRank, WithAFullHeap) {
  if (launched_rank() == 1) heap_refuser->arm(environment_number("GRANTED", 0), Lasting::for_good);
  run_rank(use_recovery);
}

// The other rank dies, so this one must build a new engine, in a thread of Oriel's.
TEST(RecoveringRank, WithAFullHeapAtARestart) {
  const std::filesystem::path mark = std::getenv("MARK");
  run_rank([&](Node& node) {
    Group& world = node.world();
    world.barrier();
    if (world.rank() == 1) {
      heap_refuser->arm(environment_number("GRANTED", 0), Lasting::for_good);
      notify(world, 0);
    } else {
      wait_for(world, 1);
      if (std::filesystem::create_directory(mark)) std::raise(SIGKILL);
    }
    world.barrier();
  });
}

// The queue takes most of the reserve, and the rest goes to note the messages that are received
// after a gap. They have all arrived, so nothing polls and fails the connection first.
TEST(RecoveringRank, WithNoReserveLeftToNoteAReceive) {
  constexpr Tag count = 4000;
  Options options = quiet_options();
  options.progress = "caller,standby=off";
  Node node(options);
  Group& world = node.world();
  if (world.rank() == 0) {
    for (Tag sent = 0; sent < count; ++sent) world.send(1, sent % 2, {});
    return notify(world, 1);
  }
  wait_for(world, 0);
  CompletionQueue queue(node);
  heap_refuser->arm(0, Lasting::for_good);
  while (!code_from([&] { queue.add({}, 0); })) continue;
  const std::error_code code = code_from([&] {
    for (Tag received = 0; received < count / 2; ++received) world.receive(0, 0, {});
  });
  if (code != Errc::out_of_memory) std::abort();
  std::_Exit(got_an_error);
}

TEST(RecoveringRank, WithAFullHeapAndALongQueueToDestroy) {
  run_rank([](Node& node) {
    if (node.world().rank() == 0) return;
    CompletionQueue queue(node);
    for (Tag tag = 0; tag < 40'000; ++tag) queue.add(node.world().receive_async(1, tag, {}), 0);
    heap_refuser->arm(0, Lasting::for_good);
  });
}

TEST(RecoveringRank, WithALimitOnFileSize) {
  Node node(quiet_options());
  const LowerLimit limit(RLIMIT_FSIZE, environment_number("GRANTED", 0));
  if (!fails_with(Errc::log_failed, "ulimit -f", [&] { use_recovery(node); })) std::abort();
  std::_Exit(got_an_error);
}

/// Runs such a job.
Ending run_job(const std::string& rank_test, long granted) {
  const Scratch scratch;
  const std::string command =
      "GRANTED=" + std::to_string(granted) + " MARK=" + (scratch.path / "mark").string() +
      " '" ORIEL_COMMAND "' run -n 2 --wire shm --recover --recovery-dir " + scratch.path.string() +
      " -- '" + std::filesystem::read_symlink("/proc/self/exe").string() +
      "' --gtest_filter=RecoveringRank." + rank_test + " >/dev/null";
  // The launcher gives 1 if it hears of a rank's error before that rank exits. It may also blame
  // the rank that killed itself, if the other's error kept it from restarting.
  const int status = WEXITSTATUS(std::system(command.c_str()));  // NOLINT(cert-env33-c)
  if (status == 0) return Ending::worked;
  const bool is_error = status == got_an_error || status == 1 || status == 128 + SIGKILL;
  return is_error ? Ending::got_error : Ending::died;
}

void sweep_jobs(const std::string& rank_test) {
  long granted = 0;
  for (;; granted += sweep_stride()) {
    const Ending ending = run_job(rank_test, granted);
    ASSERT_NE(ending, Ending::died) << "after " << granted;
    if (ending == Ending::worked) break;
  }
  EXPECT_GT(granted, 0);
}

TEST(UnderRecovery, AFullHeapGivesAnError) { sweep_jobs("WithAFullHeap"); }

TEST(UnderRecovery, AFullHeapAtARestartGivesAnError) { sweep_jobs("WithAFullHeapAtARestart"); }

TEST(UnderRecovery, AReceiveThatCannotBeNotedGivesAnError) {
  EXPECT_EQ(run_job("WithNoReserveLeftToNoteAReceive", 0), Ending::got_error);
}

TEST(UnderRecovery, ALongQueueCanBeDestroyedWithAFullHeap) {
  EXPECT_NE(run_job("WithAFullHeapAndALongQueueToDestroy", 0), Ending::died);
}

TEST(UnderRecovery, ALogPastTheLimitOnFileSizeGivesAnError) {
  EXPECT_EQ(run_job("WithALimitOnFileSize", kibibyte), Ending::got_error);
}

TEST(UnderRecovery, ACheckpointPastTheLimitOnFileSizeGivesAnError) {
  EXPECT_EQ(run_job("WithALimitOnFileSize", mebibyte), Ending::got_error);
}

}  // namespace
}  // namespace oriel::test
