// Calls that need a rank which has reached `~Node`. Each test makes a node of its own.
#include <array>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "../harness.hpp"

namespace oriel::test {
namespace {

/// The last rank leaves early.
class Departure : public ::testing::Test {
 protected:
  std::optional<Node> own_node{std::in_place};
  Node& node = *own_node;
  Group& world = node.world();
  const Rank leaver = world.size() - 1;
  const bool leaves = world.rank() == leaver;
  const std::string named = "rank " + std::to_string(leaver);
};

TEST_F(Departure, FailsReceivesAndProbesThatNameTheRankButNotWhatItSent) {
  const Bytes large = pattern(rendezvous_size, 1);
  if (leaves) {
    wait_for(world, 0);
    send_word(world, 0, 1, 7);
    return void(world.send_async(0, 2, large));
  }
  Request posted = world.receive_async(leaver, 3, {});
  if (world.rank() == 0) notify(world, leaver);
  EXPECT_ERROR_NAMING(peer_lost, named, posted.wait());
  EXPECT_ERROR_NAMING(peer_lost, named, world.receive(leaver, 3, {}));
  EXPECT_ERROR_NAMING(peer_lost, named, world.probe(leaver, 3));
  EXPECT_ERROR_NAMING(peer_lost, named, world.matched_probe(leaver, 3));
  if (world.rank() != 0) return;
  Bytes inbox(large.size());
  world.receive(leaver, 2, inbox);
  EXPECT_TRUE(same(inbox, large));
  EXPECT_EQ(receive_word(world, leaver, 1), 7U);
}

TEST_F(Departure, LeavesAReceivePostedWhileAWaitCanDoWithoutIt) {
  if (leaves) return;
  EXPECT_ERROR(peer_lost, world.probe(leaver, 1));
  std::array requests{world.receive_async(leaver, 1, {}), world.receive_async(world.rank(), 1, {})};
  Status status;
  EXPECT_EQ(world.try_probe(leaver, 1, status), Errc::would_block);
  EXPECT_FALSE(requests[0].test(briefly));
  EXPECT_FALSE(test_any(requests, 15 * briefly));
  std::array both{world.receive_async(world.rank(), 2, {}), world.receive_async(leaver, 2, {})};
  EXPECT_ERROR_NAMING(peer_lost, named, wait_all(both));
  world.send(world.rank(), 1, {});
  EXPECT_EQ(wait_any(requests).index, 1U);
  EXPECT_ERROR_NAMING(peer_lost, named, wait_any(requests));
}

TEST_F(Departure, FailsASendThatWouldWaitForTheRank) {
  if (leaves) return;
  const Bytes large(rendezvous_size);
  EXPECT_ERROR_NAMING(peer_lost, named, world.send(leaver, 1, large));
  EXPECT_ERROR_NAMING(peer_lost, named, world.send_synchronous(leaver, 1, {}));
  for (int sent = 0; sent < 100; ++sent) world.send(leaver, 1, std::span(large).first(eager_limit));
}

TEST_F(Departure, FailsASkippedBarrierOnEveryOtherRankWhichGoOnWithMessages) {
  if (leaves) return;
  EXPECT_ERROR_NAMING(peer_lost, named, world.barrier());
  EXPECT_ERROR_NAMING(peer_lost, named, world.allreduce(1, Reduction::sum));
  send_word(world, (world.rank() + 1) % leaver, 1, 7);
  EXPECT_EQ(receive_word(world, (world.rank() + leaver - 1) % leaver, 1), 7U);
}

TEST_F(Departure, FailsCallsInAGroupThatTheRankHasDestroyed) {
  Group group = world.duplicate();
  if (leaves) return;
  EXPECT_ERROR_NAMING(peer_lost, named, group.receive(leaver, 1, {}));
  EXPECT_ERROR_NAMING(peer_lost, named, group.barrier());
}

TEST_F(Departure, FailsAFenceAnExposureAndANotificationButServesLocks) {
  auto fenced = Window<Word>::allocate(world, 1);
  auto posted = Window<Word>::allocate(world, 1);
  if (leaves) return node.close();
  const std::array origins{leaver};
  EXPECT_ERROR_NAMING(peer_lost, named, fenced.fence());
  EXPECT_ERROR_NAMING(peer_lost, named, posted.post(origins).wait());
  EXPECT_ERROR_NAMING(peer_lost, named, posted.wait_notification(leaver, 1));
  EXPECT_EQ(fenced.lock(leaver, Lock::shared).get(0), 0U);
}

// The windows outlive the leaver's node, and its epoch is never destroyed.
TEST_F(Departure, ByTheDestructorFreesItsLockServesFlushesAndFailsWhatNeedsItsCalls) {
  std::vector<Word> memory(rendezvous_size);
  auto locked = Window<Word>::create(world, memory);
  auto started = Window<Word>::allocate(world, 1);
  auto notified = Window<Word>::allocate(world, 1);
  alignas(Epoch<Word>) std::array<std::byte, sizeof(Epoch<Word>)> held{};
  if (leaves) (void)(new (held.data()) Epoch<Word>(locked.lock(0, Lock::exclusive)))->get(0);
  world.barrier();
  if (leaves) return own_node.reset();

  EXPECT_EQ(locked.lock(0, Lock::shared).get(0), 0U);
  auto epoch = locked.lock(leaver, Lock::exclusive);
  const std::vector<Word> sevens(memory.size(), 7);
  epoch.put(0, sevens);
  epoch.flush();
  EXPECT_EQ(epoch.get(memory.size() - 1), 7U);
  epoch.unlock();
  EXPECT_ERROR_NAMING(peer_lost, named, started.start(std::array{leaver})[leaver].put(0, 1));
  EXPECT_ERROR_NAMING(peer_lost, named, started.start(std::array{leaver}).complete());
  EXPECT_ERROR_NAMING(peer_lost, named, started.post(std::array{leaver}).wait());
  EXPECT_ERROR_NAMING(peer_lost, named, notified.wait_notification(leaver, 1));
  if (world.size() == 2) {
    EXPECT_ERROR(peer_lost, notified.wait_notification(any_source, 1));
  }
}

TEST_F(Departure, EndsAWildcardsWaitOnceNobodyIsLeftToSend) {
  if (world.rank() != 0) return send_word(world, 0, 1, 7);
  for (Rank rank = 1; rank < world.size(); ++rank) receive_word(world, any_source, 1);
  EXPECT_ERROR_NAMING(peer_lost, "every other rank", world.receive(any_source, 1, {}));
  EXPECT_ERROR(peer_lost, world.probe(any_source, 1));
  EXPECT_ERROR(peer_lost, world.matched_probe(any_source, 1));
  std::array requests{world.receive_async(any_source, 1, {})};
  EXPECT_ERROR(peer_lost, wait_any(requests));
  requests[0] = world.receive_async(any_source, 1, {});
  EXPECT_ERROR(peer_lost, wait_all(requests));
  CompletionQueue queue(node);
  queue.add(world.receive_async(any_source, 1, {}), 0);
  std::array<Completed, 1> completed{};
  EXPECT_EQ(queue.wait(completed), 1U);
  EXPECT_EQ(completed[0].error, Errc::peer_lost);

  // A program that does not wait may yet send to itself.
  Request posted = world.receive_async(any_source, 1, {});
  EXPECT_FALSE(posted.test(briefly));
  world.send(0, 1, {});
  EXPECT_EQ(posted.wait().source, 0);
  EXPECT_ERROR(peer_lost, world.receive(any_source, 1, {}));
}

TEST_F(Departure, LeavesAWildcardWaitingWhileAnotherThreadMaySend) {
  if (world.rank() != 0) return;
  for (Rank rank = 1; rank < world.size(); ++rank) EXPECT_ERROR(peer_lost, world.probe(rank, 1));
  const std::jthread sender([&] {
    std::this_thread::sleep_for(5 * briefly);
    world.send(0, 1, {});
  });
  EXPECT_EQ(world.receive(any_source, 1, {}).source, 0);
}

TEST_F(Departure, EndsAWildcardsWaitInAThreadThatTheMainOneJoins) {
  if (world.rank() != 0) return;
  std::jthread([&] { EXPECT_ERROR(peer_lost, world.receive(any_source, 1, {})); }).join();
}

TEST_F(Departure, ByCloseKeepsItsDeadlineAndRefusesAnOpenEpoch) {
  auto window = Window<Word>::allocate(world, 1);
  auto epoch = window.lock(0, Lock::shared);
  EXPECT_ERROR(epoch_open, node.close());
  epoch.unlock();
  window.free();
  if (leaves) {
    EXPECT_ERROR(timed_out, node.close(briefly));
    EXPECT_NO_THROW(node.close());
    EXPECT_ERROR(invalid_argument, world.barrier());
  } else if (world.rank() == 0) {
    // Only the end of its connections fails a send that does not wait.
    while (world.try_send(leaver, 1, {}) != Errc::peer_lost) node.poll();
  }
}

/// Collects what would end the process.
class Uncollected : public ::testing::Test {
 protected:
  std::vector<Error> failures;
  std::optional<Node> node{std::in_place, Options{.failure_handler = [this](const Error& failure) {
                             failures.push_back(failure);
                           }}};
  Group& world = node->world();
  const Rank next = (world.rank() + 1) % world.size();

  void put_in_vain(Window<Word>& window) const { window.lock(next, Lock::shared).put(0, 42); }
};

TEST_F(Uncollected, AScopedPutThatFailsGoesToTheHandlerWithItsWindow) {
  {
    auto window = Window<Word>::create_dynamic(world);
    put_in_vain(window);
    EXPECT_TRUE(failures.empty());
  }
  ASSERT_EQ(failures.size(), 1U);
  EXPECT_EQ(failures[0].code(), Errc::not_attached);
  node.reset();
  EXPECT_EQ(failures.size(), 1U);
}

TEST_F(Uncollected, IsThrownByCloseIfTheWindowIsStillThere) {
  auto window = Window<Word>::create_dynamic(world);
  put_in_vain(window);
  EXPECT_ERROR(not_attached, node->close());
  node.reset();
  EXPECT_TRUE(failures.empty());
}

TEST_F(Uncollected, IsNotWhatACallHasThrownNorWhatAnExceptionPasses) {
  {
    auto window = Window<Word>::create_dynamic(world);
    put_in_vain(window);
    EXPECT_ERROR(not_attached, window.sync());
    put_in_vain(window);
    EXPECT_ERROR(not_attached, window.free());
  }
  unwind_from([&] {
    auto window = Window<Word>::create_dynamic(world);
    put_in_vain(window);
    world.barrier();
    throw Unwind();
  });
  node.reset();
  EXPECT_TRUE(failures.empty());
}

TEST_F(Uncollected, ALostSendIsNotHiddenByWhatTheProgramKnowsOfAnotherRank) {
  if (world.size() < 3) GTEST_SKIP() << "needs 3 ranks";
  if (world.rank() != 0) {
    wait_for(world, 0);
    return unwind_from([&] {
      const auto destroy = [](std::optional<Node>* leaver) { leaver->reset(); };
      const std::unique_ptr<std::optional<Node>, decltype(destroy)> guard(&node);
      throw Unwind();
    });
  }
  EXPECT_ERROR(timed_out, world.send_synchronous(1, 1, {}, briefly));
  notify(world, 1);
  EXPECT_ERROR(peer_lost, world.receive(1, 1, {}));
  static_cast<void>(world.send_synchronous_async(2, 1, {}));
  for (Rank rank = 2; rank < world.size(); ++rank) notify(world, rank);
  node.reset();
  ASSERT_EQ(failures.size(), 1U);
  EXPECT_ERROR_NAMING(peer_lost, "nothing waited for, to rank 2",
                      [&] { throw Error(failures[0]); }());
}

// Rank 0 starts its call in a group that rank 1 has broken, and so has the failure at once.
TEST_F(Uncollected, ACollectiveWhoseRequestIsDestroyedWithItsErrorUnread) {
  const Rank me = world.rank();
  Group pair = world.split(me < 2 ? 0 : 1 + me);
  if (me == 1) {
    EXPECT_ERROR(timed_out, pair.barrier(briefly));
    notify(world, 0);
  } else if (me == 0) {
    wait_for(world, 1);
    static_cast<void>(pair.barrier_async());
  }
  pair = {};
  node.reset();
  ASSERT_EQ(failures.size(), me == 0 ? 1U : 0U);
  for (const Error& failure : failures) {
    EXPECT_ERROR_NAMING(group_broken, "barrier", [&] { throw Error(failure); }());
  }
}

/// Rank 0 starts collectives that cannot finish, since the other ranks make none.
class UncollectedCollectives : public Uncollected {
 protected:
  /// Runs `action` on rank 0, while the others wait.
  void on_rank_zero(const std::function<void()>& action) {
    if (world.rank() != 0) return wait_for(world, 0);
    action();
    for (Rank rank = 1; rank < world.size(); ++rank) notify(world, rank);
  }
  /// Leaves, and expects rank 0's handler to get `group_broken` with these words, or else nothing.
  void expect_failure(const std::optional<std::string>& words) {
    const bool has_failure = words && world.rank() == 0;
    group = {};
    other = {};
    node.reset();
    ASSERT_EQ(failures.size(), has_failure ? 1U : 0U);
    for (const Error& failure : failures) {
      EXPECT_ERROR_NAMING(group_broken, *words, [&] { throw Error(failure); }());
    }
  }

  Group group = world.duplicate();
  Group other = world.duplicate();
  std::array<Word, 1> word{};
};

TEST_F(UncollectedCollectives, IncludeOneThatIsInFlightWhenTheNodeCloses) {
  if (world.rank() == 0) {
    Bytes data(rendezvous_size);
    const Request request = world.broadcast_async(0, data);
    node->close();
  } else {
    EXPECT_ERROR(peer_lost, world.probe(0, 1));
  }
  expect_failure("broadcast");
}

TEST_F(UncollectedCollectives, IncludeOneThatFailsBecauseALaterOneIsGivenUp) {
  on_rank_zero([&] {
    const Request sum = group.allreduce_async(word, Reduction::sum);
    static_cast<void>(group.barrier_async());
  });
  expect_failure("allreduce");
}

TEST_F(UncollectedCollectives, IncludeOneThatFailsBecauseAnEarlierOneIsGivenUp) {
  on_rank_zero([&] {
    Request barrier = group.barrier_async();
    const Request sum = group.allreduce_async(word, Reduction::sum);
    barrier = {};
  });
  expect_failure("allreduce");
}

TEST_F(UncollectedCollectives, AreNotHiddenByWhatTheProgramKnowsOfAnotherGroup) {
  if (world.rank() == 1) {
    for (Group* broken : {&group, &other}) EXPECT_ERROR(timed_out, broken->barrier(briefly));
    notify(world, 0);
  } else if (world.rank() == 0) {
    wait_for(world, 1);
    static_cast<void>(group.barrier_async());
    static_cast<void>(other.allreduce_async(word, Reduction::sum));
    EXPECT_ERROR(group_broken, group.barrier());
  }
  world.barrier();
  expect_failure("allreduce");
}

TEST_F(UncollectedCollectives, AreNotThoseBehindATimeoutNorWhatAnExceptionPasses) {
  Group third = world.duplicate();
  on_rank_zero([&] {
    std::array requests{group.barrier_async(), group.barrier_async()};
    EXPECT_ERROR(timed_out, wait_all(requests, {}, briefly));
    const Request ahead = other.barrier_async();
    EXPECT_ERROR(timed_out, other.barrier(briefly));
    unwind_from([&] {
      const std::array unwound{third.barrier_async(), third.barrier_async()};
      throw Unwind();
    });
  });
  third = {};
  expect_failure(std::nullopt);
}

// Each rank takes itself for the root, so none waits.
TEST_F(Uncollected, BroadcastsThatDifferAreComparedWhenTheGroupEnds) {
  std::array<Word, 1> word{};
  Group pair = world.split(world.rank() < 2 ? 0 : 1 + world.rank());
  pair.broadcast(pair.rank(), word);
  world.barrier();
  pair = {};
  node.reset();
  for (const Error& failure : failures) {
    EXPECT_ERROR_NAMING(invalid_argument, "where rank 1 called broadcast of 8 bytes from rank 1",
                        [&] { throw Error(failure); }());
  }
  EXPECT_GE(Node().world().allreduce(failures.size(), Reduction::sum), 1U);
}

}  // namespace
}  // namespace oriel::test
