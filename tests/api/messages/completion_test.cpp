// The completion queue, and its descriptor.
#include <poll.h>

#include <array>
#include <cstdlib>
#include <map>

#include "../harness.hpp"

namespace oriel::test {
namespace {

class Completions : public Job {
 protected:
  Completed next_completed() {
    Completed completed;
    EXPECT_EQ(queue.wait({&completed, 1}), 1U);
    return completed;
  }
  bool has_none() {
    Completed completed;
    return queue.poll({&completed, 1}) == 0;
  }
  void post(Tag tag) {
    queue.add(world.receive_async(previous, tag, std::span(&words.at(tag), 1)), tag);
  }

  std::array<Word, 600> words{};
  CompletionQueue queue{node};
};

bool is_readable(int descriptor, int milliseconds) {
  pollfd watched{descriptor, POLLIN, 0};
  return ::poll(&watched, 1, milliseconds) == 1;
}

TEST_F(Completions, ComeInTheOrderOfFinishingWithTheirContextAndStatus) {
  for (const Tag tag : {1, 2, 3}) post(tag);
  EXPECT_TRUE(has_none());
  world.barrier();
  for (const Tag tag : {3, 1, 2}) send_word(world, next, tag, 10 * tag);
  for (const Tag tag : {3, 1, 2}) {
    const Completed completed = next_completed();
    EXPECT_EQ(completed.context, tag);
    EXPECT_TRUE(describes(completed.status, previous, tag, sizeof(Word)));
    EXPECT_EQ(completed.error, no_error);
    EXPECT_EQ(words[tag], 10 * tag);
  }
  EXPECT_TRUE(has_none());
}

TEST_F(Completions, IncludeRequestsThatWereCompleteOrEmptyWhenAdded) {
  send_word(world, next, 1, 7);
  world.probe(previous, 1);
  Request receive = world.receive_async(previous, 1, std::span(words).first(1));
  queue.add(std::move(receive), ~Word{0});
  EXPECT_FALSE(receive.active());  // NOLINT(bugprone-use-after-move)
  queue.add(Request(), 5);
  std::array<Completed, 3> completed;
  ASSERT_EQ(queue.poll(completed), 2U);
  EXPECT_EQ(completed[0].context, ~Word{0});
  EXPECT_EQ(completed[1].context, 5U);
  EXPECT_EQ(words[0], 7U);
}

TEST_F(Completions, CarryEachRequestsOwnErrorAndPollingAloneBringsThem) {
  const Bytes sent = pattern(rendezvous_size, me);
  Bytes received(rendezvous_size - 1);
  queue.add(world.send_async(next, 1, sent), 1);
  queue.add(world.receive_async(previous, 1, received), 2);
  std::map<Word, Completed> outcomes;
  retry([&] {
    if (Completed one; queue.poll({&one, 1}) == 1) outcomes[one.context] = one;
    return outcomes.size() == 2 ? no_error : Errc::would_block;
  });
  EXPECT_EQ(outcomes.at(1).error, no_error);
  EXPECT_EQ(outcomes.at(2).error, Errc::truncated);
  EXPECT_EQ(outcomes.at(2).status.bytes, rendezvous_size);
}

TEST_F(Completions, AWaitThatTimesOutLeavesTheRequestsRunning) {
  post(1);
  Completed completed;
  EXPECT_EQ(queue.wait({&completed, 1}, briefly), 0U);
  EXPECT_ERROR(invalid_argument, queue.wait({}));
  world.barrier();
  send_word(world, next, 1, 7);
  EXPECT_EQ(next_completed().context, 1U);
  EXPECT_EQ(words[1], 7U);
}

TEST_F(Completions, ACancelledRequestTakesNothingAndIsNeverReported) {
  post(1);
  post(2);
  EXPECT_FALSE(queue.cancel(3));
  EXPECT_TRUE(queue.cancel(1));
  EXPECT_FALSE(queue.cancel(1));
  world.barrier();
  send_word(world, next, 2, 20);
  send_word(world, next, 1, 10);
  EXPECT_EQ(receive_word(world, previous, 1), 10U);
  EXPECT_FALSE(queue.cancel(2));
  EXPECT_EQ(next_completed().context, 2U);
  EXPECT_TRUE(has_none());
}

TEST_F(Completions, DestroyingTheQueueGivesUpItsRequestsAndLosesNothing) {
  Bytes sent = pattern(rendezvous_size, me);
  Bytes abandoned(rendezvous_size);
  scribble(abandoned);
  {
    CompletionQueue doomed(node);
    doomed.add(world.send_async(next, 1, sent), 1);
    doomed.add(world.receive_async(previous, 2, abandoned), 2);
    doomed.add(Request(), 3);
  }
  scribble(sent);
  world.barrier();
  send_word(world, next, 2, 7);
  Bytes received(rendezvous_size);
  world.receive(previous, 1, received);
  EXPECT_TRUE(same(received, pattern(rendezvous_size, previous)));
  EXPECT_EQ(receive_word(world, previous, 2), 7U);
  EXPECT_TRUE(is_scribbled(abandoned));
}

TEST_F(Completions, TheDescriptorIsReadableExactlyWhileSomeWait) {
  if (has_no_standby()) {
    EXPECT_ERROR_NAMING(bad_option, "standby=off", queue.descriptor());
    return;
  }
  queue.add(Request(), 1);
  queue.add(Request(), 2);
  const int descriptor = queue.descriptor();
  EXPECT_EQ(queue.descriptor(), descriptor);
  for (const Word context : {1, 2}) {
    EXPECT_TRUE(is_readable(descriptor, 0));
    EXPECT_EQ(next_completed().context, context);
  }
  EXPECT_FALSE(is_readable(descriptor, 0));
  queue.add(Request(), 3);
  EXPECT_TRUE(is_readable(descriptor, 0));
}

TEST_F(Completions, WakeAnEventLoopThatOnlySleepsOnTheDescriptor) {
  if (has_no_standby()) GTEST_SKIP() << "needs an engine that polls unasked";
  const Bytes sent = pattern(rendezvous_size, me);
  Bytes received(rendezvous_size);
  const int descriptor = queue.descriptor();
  for (Tag round = 0; round < 5; ++round) {
    queue.add(world.receive_async(previous, round, received), round);
    queue.add(world.send_async(next, round, sent), round);
    for (int left = 2; left > 0; --left) {
      ASSERT_TRUE(is_readable(descriptor, -1));
      Completed completed;
      ASSERT_EQ(queue.poll({&completed, 1}), 1U);
      EXPECT_EQ(completed.context, round);
    }
    EXPECT_TRUE(same(received, pattern(rendezvous_size, previous)));
  }
}

}  // namespace
}  // namespace oriel::test
