// A job in which the last rank's heap refuses allocations. An abort, a foreign exception, a wrong
// answer or a wait without an end fails these tests.
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <thread>
#include <utility>

#include "../harness.hpp"
#include "refusals.hpp"
#include "workloads.hpp"

namespace oriel::test {
namespace {

constexpr std::size_t too_large_for_reserve = 256 * kibibyte + 1;

bool is_victim(Node& node) { return node.world().rank() == node.world().size() - 1; }

/// Holds all that `malloc` will give.
class Hoard {
 public:
  Hoard() noexcept {
    for (std::size_t size = mebibyte; size >= sizeof(Link); size /= 2) {
      while (void* block = std::malloc(size)) first_ = new (block) Link{first_};
    }
  }
  Hoard(const Hoard&) = delete;
  Hoard& operator=(const Hoard&) = delete;
  ~Hoard() {
    while (first_ != nullptr) std::free(std::exchange(first_, first_->next));
  }

 private:
  struct Link {
    Link* next;
  };
  Link* first_ = nullptr;
};

class FullHeap : public ::testing::TestWithParam<Lasting> {
 protected:
  /// Gives `work` a new node again and again, and lets it allocate more each time, until it ends
  /// without a refusal. The heap stays as it is while the node is destroyed.
  static void sweep(void (*work)(Node&)) {
    int failures = 0;
    bool was_refused = true;
    for (long granted = 0;; granted += sweep_stride()) {
      std::error_code code;
      bool is_over = false;
      code = code_from([&] {
        Node node(quiet_options());
        is_over = node.world().allreduce(was_refused ? 1 : 0, Reduction::max) == 0;
        if (is_over) return;
        node.world().barrier();
        if (is_victim(node)) heap_refuser->arm(granted, GetParam());
        try {
          work(node);
        } catch (const Error& error) {
          // The other rank may hear of the failure first, and close a mapped part as it unwinds.
          // The victim's next wait must then give the cause.
          if (is_victim(node) && error.code() == Errc::window_freed)
            node.world().probe(any_source, any_tag - 1);
          throw;
        }
      });
      if (is_over) break;
      was_refused = heap_refuser->disarm();
      // A rendezvous that was announced before its connection ended gives `peer_lost` for any
      // cause.
      if (was_refused && code && code != Errc::peer_lost) {
        ASSERT_EQ(code, Errc::out_of_memory) << "after " << granted;
      }
      failures += code ? 1 : 0;
    }
    EXPECT_GT(failures, 0);
  }
};

TEST_P(FullHeap, FailsMessagesWithAnError) { sweep(pass_messages); }
TEST_P(FullHeap, FailsCollectivesWithAnError) { sweep(run_collectives); }
TEST_P(FullHeap, FailsWindowsWithAnError) { sweep(use_windows); }

INSTANTIATE_TEST_SUITE_P(, FullHeap, ::testing::Values(Lasting::once, Lasting::for_good),
                         ::testing::PrintToStringParamName());

/// Two ranks. They keep in step through files, since a second node would meet the same heap.
class ExhaustedNode : public ::testing::Test {
 protected:
  /// A barrier that allocates little.
  static void meet() {
    static int meetings = 0;
    const std::string stem = std::getenv("ORIEL_JOB_DIR") + ("/met" + std::to_string(++meetings));
    std::filesystem::create_directory(stem + "." + std::to_string(launched_rank()));
    while (!std::filesystem::exists(stem + "." + std::to_string(1 - launched_rank()))) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  /// Once the victim has failed, what it had yet to deliver is lost, so both must be through.
  void connect() {
    node.world().barrier();
    meet();
  }

  /// Every call that needs a peer fails on both ranks, although the heap has room again.
  void expect_failure_everywhere() {
    meet();
    Group& world = node.world();
    const Errc cause = is_victim(node) ? Errc::out_of_memory : Errc::peer_lost;
    const Rank other = 1 - world.rank();
    EXPECT_TRUE(fails_with(cause, "", [&] { world.receive(other, any_tag - 1, {}); }));
    EXPECT_TRUE(fails_with(cause, "", [&] { world.send_synchronous(other, 0, {}); }));
    EXPECT_TRUE(code_from([&] { world.barrier(); }));
    if (is_victim(node)) {
      EXPECT_ERROR(out_of_memory, world.receive(any_source, any_tag - 1, {}));
    }
    meet();  // so that no failure above comes from the other's leaving
    exercise(Node(quiet_options()).world());
  }

  Node node{quiet_options()};
};

// The victim makes no call meanwhile, so the allocation is that of one of Oriel's threads.
TEST_F(ExhaustedNode, FailsWhenItsOwnThreadCannotKeepAMessage) {
  connect();
  if (is_victim(node)) {
    constexpr std::size_t slab_size = 4 * kibibyte;
    heap_refuser->arm(0, Lasting::for_good, slab_size);
    meet();
    while (!heap_refuser->has_refused()) std::this_thread::yield();
    heap_refuser->disarm();
  } else {
    meet();
    EXPECT_ERROR(peer_lost, [&] {
      for (;;) node.world().send(1, 0, {});
    }());
  }
  expect_failure_everywhere();
}

TEST_F(ExhaustedNode, TellsAPeerThatItHasNeverContacted) {
  if (is_victim(node)) {
    heap_refuser->arm(0, Lasting::for_good);
    EXPECT_ERROR(out_of_memory, node.world().receive(any_source, 0, {}));
    heap_refuser->disarm();
  }
  expect_failure_everywhere();
}

// The tables of so many requests are more than any reserve could stand in for.
TEST_F(ExhaustedNode, FailsWhenATableCannotGrow) {
  connect();
  if (is_victim(node)) {
    std::vector<Request> receives;
    receives.reserve(mebibyte);
    heap_refuser->arm(0, Lasting::for_good, mebibyte / 2);
    for (Tag tag = 0; tag < mebibyte && !heap_refuser->has_refused(); ++tag)
      receives.push_back(node.world().receive_async(0, tag, {}));
    ASSERT_TRUE(heap_refuser->disarm());
    for (Request& receive : receives)
      ASSERT_EQ(code_from([&] { receive.wait(); }), Errc::out_of_memory);
  }
  expect_failure_everywhere();
}

using LargeBacklog = ExhaustedNode;

// Destructors and `noexcept` calls take requests too, so their pool must have no large table.
TEST_F(LargeBacklog, PoolsRequestsWithoutALargeAllocation) {
  constexpr std::size_t count = 70'000;
  std::vector<Request> receives;
  receives.reserve(count);
  heap_refuser->arm(0, Lasting::for_good, too_large_for_reserve);
  while (receives.size() < count) receives.push_back(node.world().receive_async(any_source, 0, {}));
  receives.clear();
  EXPECT_FALSE(heap_refuser->disarm());
}

// The destructor puts the message back in order, behind all the older ones.
TEST_F(LargeBacklog, GivesUpAReceiveBehindManyUnexpectedMessages) {
  constexpr int count = 40'000;
  Group& world = node.world();
  std::vector<char> payload(64 * kibibyte);
  if (!is_victim(node)) {
    for (int sent = 0; sent < count; ++sent) world.send(1, 0, {});
    const Request large = world.send_async(1, 1, payload);
    meet();
    return;
  }
  world.probe(0, 1);
  heap_refuser->arm(0, Lasting::for_good, too_large_for_reserve);
  static_cast<void>(world.receive_async(0, 1, payload));
  const bool was_refused = heap_refuser->disarm();
  const std::error_code code = code_from([&] {
    for (int received = 0; received < count; ++received) world.receive(0, 0, {});
  });
  EXPECT_TRUE(!code || (was_refused && code == Errc::out_of_memory)) << code.message();
  meet();
}

// Discarding a message answers its sender, which is stopped, so the answers pile up.
TEST_F(LargeBacklog, DiscardsMoreMessagesThanTheReserveHasAnswersFor) {
  constexpr std::size_t count = 200'000;
  Group& world = node.world();
  if (!is_victim(node)) {
    send_word(world, 1, 2, ::getpid());
    std::vector<Request> sends;
    while (sends.size() < count) sends.push_back(world.send_synchronous_async(1, 0, {}));
    wait_for(world, 1);
    std::raise(SIGSTOP);
    const std::error_code code = code_from([&] { wait_all(sends); });
    EXPECT_TRUE(!code || code == Errc::peer_lost) << code.message();
    return meet();
  }
  const auto sender = static_cast<pid_t>(receive_word(world, 0, 2));
  std::vector<Message> messages;
  while (messages.size() < count) messages.push_back(world.matched_probe(0, 0));
  notify(world, 0);
  wait_until_stopped(sender);
  heap_refuser->arm(0, Lasting::for_good);
  messages.clear();
  EXPECT_TRUE(heap_refuser->disarm());
  ::kill(sender, SIGCONT);
  EXPECT_ERROR(out_of_memory, world.receive(0, 1, {}));
  meet();
}

// Each failure takes memory for a request and for its words, and must give it back.
TEST_F(ExhaustedNode, KeepsGivingErrorsWhileTheHeapStaysFull) {
  connect();
  if (is_victim(node)) {
    int failures = 0;
    constexpr int calls = 20'000;
    heap_refuser->arm(0, Lasting::for_good);
    for (int call = 0; call < calls; ++call) {
      failures += code_from([&] { node.world().receive(0, 0, {}); }) == Errc::out_of_memory;
    }
    heap_refuser->disarm();
    EXPECT_EQ(failures, calls);
  }
  expect_failure_everywhere();
}

// These need no peer, so no failed connection stops them.
TEST_F(ExhaustedNode, RefusesToKeepMoreAndCanStillBeDestroyed) {
  auto window = Window<char>::create_dynamic(node.world());
  std::vector<char> memory(mebibyte);
  meet();
  if (is_victim(node)) {
    std::size_t index = 0;
    heap_refuser->arm(0, Lasting::for_good);
    while (!code_from([&] { window.attach(index, std::span(&memory[index], 1)); })) ++index;
    { const auto gone = std::move(window); }
    heap_refuser->disarm();
    EXPECT_LT(index, 10U);
  }
  expect_failure_everywhere();
}

// The receives use the reserve up, so the allocations of a group's destructor throw.
TEST_F(ExhaustedNode, DestroysGroupsWithNoReserveLeft) {
  std::vector<Group> groups(8);
  for (Group& group : groups) group = node.world().duplicate();
  connect();
  if (is_victim(node)) {
    std::vector<Request> receives;
    receives.reserve(mebibyte);
    heap_refuser->arm(0, Lasting::for_good);
    const std::error_code code = code_from([&] {
      while (receives.size() < mebibyte) receives.push_back(node.world().receive_async(0, 0, {}));
    });
    groups.clear();
    heap_refuser->disarm();
    EXPECT_EQ(code, Errc::out_of_memory);
  }
  expect_failure_everywhere();
}

// No refuser here: the address space is at its limit, and the program has taken all of the heap.
TEST_F(ExhaustedNode, FailsWhenTheHeapIsReallyFull) {
  if (ORIEL_TEST_SANITIZED) GTEST_SKIP() << "a sanitizer dies of this limit";
  connect();
  if (is_victim(node)) {
    std::vector<Request> receives;
    receives.reserve(mebibyte);
    std::error_code code;
    {
      const LowerLimit limit(RLIMIT_DATA, 1);
      const Hoard hoard;
      code = code_from([&] {
        while (receives.size() < mebibyte) receives.push_back(node.world().receive_async(0, 0, {}));
      });
      receives.clear();
    }
    EXPECT_EQ(code, Errc::out_of_memory);
  }
  expect_failure_everywhere();
}

TEST(AnError, KeepsItsCodeWithAFullHeap) {
  const std::string words(100, 'w');
  heap_refuser->arm(0, Lasting::for_good);
  const Error error(Errc::peer_lost, words);
  EXPECT_TRUE(heap_refuser->disarm());
  EXPECT_EQ(error.code(), Errc::peer_lost);
  EXPECT_STRNE(error.what(), "");
}

}  // namespace
}  // namespace oriel::test
