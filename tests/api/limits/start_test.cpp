// A process that makes a node, a server or a client under a limit.
#include <oriel/oriel.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>

#include "../../scratch.hpp"
#include "../harness.hpp"
#include "refusals.hpp"
#include "workloads.hpp"

namespace oriel::test {
namespace {

/// In a process of its own, since DPDK and telemetry start only once in each.
Ending in_child(const std::function<void()>& work) {
  std::fflush(nullptr);
  const pid_t child = ::fork();
  if (child == 0) [&]() noexcept { ::_exit(code_from(work) ? got_an_error : 0); }();
  int status = 0;
  ::waitpid(child, &status, 0);
  if (status == 0) return Ending::worked;
  return WIFEXITED(status) && WEXITSTATUS(status) == got_an_error ? Ending::got_error
                                                                  : Ending::died;
}

void run_a_node() {
  Node node(quiet_options());
  do_everything(node);
}

/// Raises a limit from `least`, by `step` or by doubling, until a node works under it.
void sweep_limit(int resource, rlim_t least, rlim_t step) {
  int errors = 0;
  for (rlim_t limit = least;; limit += step != 0 ? step : limit + 1) {
    const Ending ending = in_child([=] {
      const LowerLimit lower(resource, limit);
      run_a_node();
    });
    ASSERT_NE(ending, Ending::died) << "at a limit of " << limit;
    if (ending == Ending::worked) break;
    ASSERT_LT(++errors, 2000) << "it never works";
  }
  EXPECT_GT(errors, 0);
}

rlim_t memory_step() { return sweep_stride() * 256 * kibibyte; }

TEST(Starting, GivesAnErrorAtAnyLimitOnDescriptors) {
  if (ORIEL_TEST_SANITIZED) GTEST_SKIP() << "a sanitizer needs descriptors for its checks";
  sweep_limit(RLIMIT_NOFILE, 0, 1);
}

TEST(Starting, GivesAnErrorAtAnyLimitOnFileSize) { sweep_limit(RLIMIT_FSIZE, 0, 0); }

TEST(Starting, GivesAnErrorAtAnyLimitOnAddressSpace) {
  if (ORIEL_TEST_SANITIZED) GTEST_SKIP() << "a sanitizer dies of this limit";
  sweep_limit(RLIMIT_AS, proc_figure("/proc/self/status", "VmSize:") * kibibyte, memory_step());
}

TEST(Starting, GivesAnErrorAtAnyLimitOnData) {
  if (ORIEL_TEST_SANITIZED) GTEST_SKIP() << "a sanitizer dies of this limit";
  sweep_limit(RLIMIT_DATA, proc_figure("/proc/self/status", "VmData:") * kibibyte, memory_step());
}

// No launcher answers, but PMIx would end the process before it found that out.
TEST(Starting, GivesAnErrorUnderPmixWithFewDescriptors) {
  if (ORIEL_TEST_SANITIZED) GTEST_SKIP() << "a sanitizer needs descriptors for its checks";
  for (rlim_t limit = 3; limit < 10; ++limit) {
    const Ending ending = in_child([=] {
      ::setenv("PMIX_NAMESPACE", "gone", 1);
      ::setenv("PMIX_RANK", "0", 1);
      const LowerLimit lower(RLIMIT_NOFILE, limit);
      const Node node;
    });
    EXPECT_EQ(ending, Ending::got_error) << "at a limit of " << limit;
  }
}

// The limit on processes does not bind root, so the refusal is made here.
TEST(Starting, GivesAnErrorWhicheverThreadIsRefused) {
  constexpr int most_threads = 8;
  for (const Lasting lasting : {Lasting::once, Lasting::for_good}) {
    for (int granted = 0; granted <= most_threads; ++granted) {
      const Ending ending = in_child([=] {
        thread_refuser.arm(granted, lasting);
        run_a_node();
      });
      ASSERT_NE(ending, Ending::died) << "after " << granted;
      if (granted == 0) {
        EXPECT_EQ(ending, Ending::got_error);
      }
      if (granted == most_threads) {
        EXPECT_EQ(ending, Ending::worked);
      }
    }
  }
}

// The short form for the lab's devices, where each start takes long.
TEST(OnADevice, EachThreadThatIsRefusedGivesAnError) {
  Ending ending = Ending::got_error;
  int granted = 0;
  for (; ending == Ending::got_error && granted < 10; ++granted) {
    ending = in_child([=] {
      thread_refuser.arm(granted, Lasting::for_good);
      Node node(quiet_options());
      std::vector<char> memory(64 * kibibyte);
      const Registration registration = node.register_memory(memory);
    });
  }
  EXPECT_EQ(ending, Ending::worked) << "after " << granted - 1;
  EXPECT_GT(granted, 1);
}

// A process's first node does more than the later ones.
TEST(Starting, GivesAnErrorWhereverTheHeapRunsOut) {
  long granted = 0;
  for (;; granted += sweep_stride()) {
    const Ending ending = in_child([=] {
      heap_refuser->arm(granted, Lasting::for_good);
      const Node node(quiet_options());
    });
    ASSERT_NE(ending, Ending::died) << "after " << granted;
    if (ending == Ending::worked) break;
  }
  EXPECT_GT(granted, 0);
}

/// Lets `work` allocate more each time, until nothing is refused.
void sweep_heap(const std::function<void()>& work) {
  for (const Lasting lasting : {Lasting::once, Lasting::for_good}) {
    long granted = 0;
    for (bool was_refused = true; was_refused; granted += sweep_stride()) {
      heap_refuser->arm(granted, lasting);
      const std::error_code code = code_from(work);
      was_refused = heap_refuser->disarm();
      ASSERT_TRUE(was_refused || !code) << code.message();
    }
    EXPECT_GT(granted, 1);
  }
}

TEST(StartingWithAFullHeap, ANodeGivesAnError) {
  sweep_heap([] { const Node node(quiet_options()); });
}

TEST(OnADevice, AFullHeapGivesAnErrorAndLeavesTheDeviceUsable) {
  std::vector<char> memory(64 * kibibyte);
  sweep_heap([&] {
    Node node(quiet_options());
    const Registration registration = node.register_memory(memory);
  });
}

TEST(StartingWithAFullHeap, TheCApiGivesACode) {
  sweep_heap([] {
    oriel_node* node = nullptr;
    const int code = oriel_node_create(nullptr, &node);
    if (code != ORIEL_OK) throw Error(static_cast<Errc>(code), "");
    oriel_node_free(node, ORIEL_FOREVER);
  });
}

TEST(StartingWithAFullHeap, AServerAndItsClientGiveErrors) {
  const Scratch scratch;
  const std::string address = scratch.path / "socket";
  Options options = quiet_options();
  options.key_file = scratch.path / "key";
  std::ofstream(*options.key_file) << "sixteen bytes and more";
  std::filesystem::permissions(*options.key_file, std::filesystem::perms::owner_read);
  sweep_heap([&] {
    Node server = Node::listen(address, options);
    const auto served = Window<Word>::serve(server, "board", 1);
    Node client = Node::connect(address, options);
    auto board = Window<Word>::open(client, "board");
    auto epoch = board.lock(0, Lock::exclusive);
    epoch.put(0, 1);
    epoch.unlock();
  });
}

TEST(FileSizeLimit, FailsALargerWindowOnEveryRankAndNothingElse) {
  Node node({.wire = "shm"});
  const LowerLimit limit(RLIMIT_FSIZE, mebibyte);
  EXPECT_ERROR(out_of_memory, Window<char>::allocate(node.world(), 2 * mebibyte));
  exercise(node.world());
}

TEST(FileSizeLimit, EndsACaptureAndNothingElse) {
  const Scratch scratch;
  Options options = quiet_options();
  options.wire = "memif,capture=" + scratch.path.string();
  Node node(options);
  const LowerLimit limit(RLIMIT_FSIZE, 16 * kibibyte);
  ::testing::internal::CaptureStderr();
  pass_messages(node);
  EXPECT_NE(::testing::internal::GetCapturedStderr().find("ends here"), std::string::npos);
}

}  // namespace
}  // namespace oriel::test
