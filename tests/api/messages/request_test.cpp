// Completing, cancelling and giving up requests, and deadlines on messages.
#include <array>
#include <optional>

#include "../harness.hpp"

namespace oriel::test {
namespace {

class Requests : public Job {
 protected:
  void TearDown() override {
    // A receive that outlived the closing barrier could take the next test's message.
    receives = {};
    Job::TearDown();
  }

  /// Posts a receive of `words[i]` on tag `i`, for each of `receives`.
  void post_receives() {
    for (Tag tag = 0; tag < receives.size(); ++tag) {
      receives[tag] = world.receive_async(previous, tag, std::span(&words[tag], 1));
    }
  }
  /// Returns once the matching receive, if one is posted, has its message.
  void deliver(Tag tag) {
    send_word(world, next, tag, 100 + tag);
    notify(world, next);
    wait_for(world, previous);
  }

  std::array<Word, 3> words{};
  std::array<Request, 3> receives;
};

class Deadlines : public Requests {};

TEST_F(Requests, AnEmptyOneCompletesAtOnce) {
  Request request;
  EXPECT_FALSE(request.active());
  EXPECT_TRUE(describes(request.wait(), any_source, any_tag, 0));
  EXPECT_TRUE(request.test());
  Status status;
  EXPECT_EQ(request.try_wait(status), no_error);
}

TEST_F(Requests, ASendIsActiveUntilItsResultIsReported) {
  for (const std::size_t size : {std::size_t{1}, rendezvous_size}) {
    const Bytes data = pattern(size, 1);
    Request send = world.send_async(next, 1, data);
    Bytes inbox(size);
    world.receive(previous, 1, inbox);
    EXPECT_TRUE(send.active());
    EXPECT_TRUE(describes(send.wait(), any_source, any_tag, 0));
    EXPECT_FALSE(send.active());
  }
}

TEST_F(Requests, TestingLeavesAReceiveRunningAndDrivesItToItsEnd) {
  post_receives();
  Status status;
  EXPECT_FALSE(receives[0].test());
  EXPECT_FALSE(receives[0].test(briefly));
  EXPECT_EQ(receives[1].try_wait(status), Errc::would_block);
  world.barrier();
  for (Tag tag = 0; tag < 3; ++tag) send_word(world, next, tag, 100 + tag);
  const auto tested = [&] { return receives[0].test() ? no_error : Errc::would_block; };
  EXPECT_EQ(retry(tested), no_error);
  EXPECT_EQ(retry([&] { return receives[1].try_wait(status); }), no_error);
  EXPECT_TRUE(describes(status, previous, 1, sizeof(Word)));
  EXPECT_TRUE(describes(receives[2].test(Deadline()).value(), previous, 2, sizeof(Word)));
  EXPECT_EQ(words, (std::array<Word, 3>{100, 101, 102}));
  for (const Request& receive : receives) EXPECT_FALSE(receive.active());
}

TEST_F(Requests, TryWaitReportsTruncationWithTheSizeAsSent) {
  Bytes inbox(3);
  Request receive = world.receive_async(any_source, any_tag, inbox);
  send_word(world, next, 4, 7);
  Status status;
  EXPECT_EQ(retry([&] { return receive.try_wait(status); }), Errc::truncated);
  EXPECT_TRUE(describes(status, previous, 4, sizeof(Word)));
  EXPECT_FALSE(receive.active());
}

TEST_F(Requests, MovingKeepsTheOperationAndGivesUpTheOneReplaced) {
  post_receives();
  receives[0] = std::move(receives[1]);
  EXPECT_FALSE(receives[1].active());
  world.barrier();
  deliver(0);
  deliver(1);
  EXPECT_EQ(receives[0].wait().tag, 1U);
  EXPECT_EQ(receive_word(world, previous, 0), 100U);
  EXPECT_EQ(words, (std::array<Word, 3>{0, 101, 0}));
}

TEST_F(Requests, WaitAnyAndTestAnyPickTheOneThatCompleted) {
  post_receives();
  EXPECT_FALSE(test_any(receives));
  EXPECT_FALSE(test_any(receives, briefly));
  for (const Tag tag : {2, 0, 1}) {
    world.barrier();
    send_word(world, next, tag, 100 + tag);
    const IndexedStatus done =
        tag == 0 ? test_any(receives, Deadline()).value() : wait_any(receives);
    EXPECT_EQ(done.index, tag);
    EXPECT_TRUE(describes(done.status, previous, tag, sizeof(Word)));
    EXPECT_EQ(words[tag], 100 + tag);
    EXPECT_FALSE(receives[tag].active());
  }
  EXPECT_ERROR(invalid_argument, wait_any(receives));
  EXPECT_ERROR(invalid_argument, wait_any({}));
}

TEST_F(Requests, WaitAnyCountsASendThatWasCompleteAtOnce) {
  std::array<Request, 2> requests{Request(), world.send_async(next, 1, {})};
  EXPECT_EQ(wait_any(requests).index, 1U);
  world.receive(previous, 1, {});
}

TEST_F(Requests, WaitAllSkipsEmptyOnesAndPlacesEachStatus) {
  post_receives();
  receives[1] = Request();
  send_word(world, next, 2, 102);
  send_word(world, next, 0, 100);
  std::array<Status, 3> statuses;
  wait_all(receives, statuses);
  EXPECT_TRUE(describes(statuses[0], previous, 0, sizeof(Word)));
  EXPECT_TRUE(describes(statuses[1], any_source, any_tag, 0));
  EXPECT_TRUE(describes(statuses[2], previous, 2, sizeof(Word)));
  EXPECT_EQ(words, (std::array<Word, 3>{100, 0, 102}));
  EXPECT_TRUE(test_all(receives));
  EXPECT_TRUE(test_all({}));
}

TEST_F(Requests, TestAllCompletesAllOrNone) {
  post_receives();
  deliver(0);
  deliver(2);
  EXPECT_FALSE(test_all(receives));
  EXPECT_FALSE(test_all(receives, {}, briefly));
  for (const Request& receive : receives) EXPECT_TRUE(receive.active());
  world.barrier();
  deliver(1);
  std::array<Status, 3> statuses;
  EXPECT_TRUE(test_all(receives, statuses, Deadline()));
  for (Tag tag = 0; tag < 3; ++tag) {
    EXPECT_FALSE(receives[tag].active());
    EXPECT_TRUE(describes(statuses[tag], previous, tag, sizeof(Word)));
  }
}

TEST_F(Requests, TooFewPlacesForStatusesAreRefused) {
  post_receives();
  std::array<Status, 2> statuses;
  EXPECT_ERROR(invalid_argument, wait_all(receives, statuses));
  EXPECT_ERROR(invalid_argument, test_all(receives, statuses));
  for (const Request& receive : receives) EXPECT_TRUE(receive.active());
}

TEST_F(Requests, AFailedOneIsEmptiedAndTheOthersAreLeft) {
  post_receives();
  receives[1] = world.receive_async(previous, 7, {});
  deliver(7);
  EXPECT_ERROR(truncated, wait_any(receives));
  EXPECT_FALSE(receives[1].active());

  world.barrier();
  receives[1] = world.receive_async(previous, 7, {});
  for (const Tag tag : {0, 7, 2}) deliver(tag);
  EXPECT_ERROR(truncated, wait_all(receives));
  EXPECT_FALSE(receives[1].active());
  EXPECT_EQ(receives[0].wait().tag, 0U);
  EXPECT_EQ(receives[2].wait().tag, 2U);
}

TEST_F(Requests, ACancelledReceiveTakesNothing) {
  post_receives();
  receives[2] = world.receive_async(any_source, any_tag, std::span(&words[2], 1));
  for (Request& receive : receives) {
    EXPECT_TRUE(receive.cancel());
    EXPECT_FALSE(receive.active());
  }
  world.barrier();
  deliver(1);
  EXPECT_EQ(receive_word(world, previous, 1), 101U);
  EXPECT_EQ(words, (std::array<Word, 3>{}));
}

TEST_F(Requests, AMatchedReceiveCannotBeCancelled) {
  post_receives();
  deliver(1);
  EXPECT_FALSE(receives[1].cancel());
  EXPECT_EQ(receives[1].wait().tag, 1U);
  EXPECT_EQ(words[1], 101U);
}

TEST_F(Requests, ASendThatItsReceiverHasSeenCannotBeCancelled) {
  const Bytes data = pattern(rendezvous_size, 1);
  Request send = world.send_async(next, 1, data);
  world.probe(previous, 1);
  world.barrier();
  EXPECT_FALSE(send.cancel());
  Bytes inbox(data.size());
  world.receive(previous, 1, inbox);
  send.wait();
  EXPECT_TRUE(same(inbox, data));
}

TEST_F(Requests, ASendArrivesExactlyIfItsCancelFailed) {
  for (const std::size_t size : {std::size_t{1}, rendezvous_size}) {
    const Bytes data = pattern(size, 1);
    Request send = world.send_async(next, 1, data);
    const bool cancelled = send.cancel();
    EXPECT_EQ(send.active(), !cancelled);
    send_word(world, next, 2, cancelled);
    const bool should_arrive = receive_word(world, previous, 2) == 0;
    Status status;
    ASSERT_EQ(world.try_probe(previous, 1, status) == no_error, should_arrive);
    Bytes inbox(size);
    if (should_arrive) world.receive(previous, 1, inbox);
    send.wait();
    world.barrier();
  }
}

TEST_F(Requests, ADestroyedSendGoesOnWithoutItsBuffer) {
  for (const std::size_t size : {std::size_t{100}, eager_limit, mebibyte}) {
    {
      const Mapping pages(size);
      fill(pages.bytes(), size);
      const Request send = world.send_async(next, 1, pages.bytes());
    }
    world.barrier();
    Bytes inbox(size);
    world.receive(previous, 1, inbox);
    EXPECT_TRUE(same(inbox, pattern(size, size)));
  }
}

TEST_F(Requests, ASendDestroyedMidwayStillArrivesWhole) {
  Bytes inbox(2 * mebibyte);
  Request receive = world.receive_async(previous, 1, inbox);
  {
    const Mapping pages(inbox.size());
    fill(pages.bytes(), 1);
    const Request send = world.send_async(next, 1, pages.bytes());
    // A round trip, in which the receiver can ask for the data.
    world.barrier();
    world.barrier();
  }
  receive.wait();
  EXPECT_TRUE(same(inbox, pattern(inbox.size(), 1)));
}

TEST_F(Deadlines, ATimedOutReceiveLeavesItsBufferAndLosesNothing) {
  Bytes inbox(sizeof(Word));
  scribble(inbox);
  EXPECT_ERROR(timed_out, world.receive(previous, 1, inbox, briefly));
  EXPECT_ERROR(timed_out, world.receive(any_source, any_tag, inbox, Deadline::immediate()));
  Request receive = world.receive_async(previous, 1, inbox);
  EXPECT_ERROR(timed_out, receive.wait(Deadline::Clock::now() + briefly));
  EXPECT_FALSE(receive.active());
  world.barrier();
  deliver(1);
  EXPECT_EQ(receive_word(world, previous, 1), 101U);
  EXPECT_TRUE(is_scribbled(inbox));
}

TEST_F(Deadlines, ATimedOutProbeTakesNothingLater) {
  EXPECT_ERROR(timed_out, world.probe(previous, 1, briefly));
  EXPECT_ERROR(timed_out, world.matched_probe(any_source, any_tag, briefly));
  world.barrier();
  deliver(1);
  EXPECT_EQ(receive_word(world, previous, 1), 101U);
}

TEST_F(Deadlines, OneThatHasPassedStillTakesAWaitingMessage) {
  deliver(1);
  EXPECT_EQ(world.probe(previous, 1, -briefly).tag, 1U);
  world.receive(previous, 1, words, Deadline::immediate());
  EXPECT_EQ(words[0], 101U);
}

TEST_F(Deadlines, TheLongestDurationMeansNever) {
  EXPECT_EQ(Deadline(std::chrono::hours::max()).when(), Deadline().when());
  EXPECT_EQ(Deadline(std::chrono::hours::min()).when(), Deadline::immediate().when());
  send_word(world, next, 1, 7);
  world.receive(previous, 1, words, std::chrono::nanoseconds::max());
  EXPECT_EQ(words[0], 7U);
}

TEST_F(Deadlines, ATimedOutSendArrivesWholeOrNotAtAll) {
  for (const bool synchronous : {false, true}) {
    const std::size_t size = synchronous ? 100 : rendezvous_size;
    Bytes data = pattern(size, 1);
    EXPECT_ERROR(timed_out, (synchronous ? world.send_synchronous(next, 1, data, briefly)
                                         : world.send(next, 1, data, briefly)));
    scribble(data);
    world.barrier();
    world.send(next, 1, {});
    Bytes inbox(size);
    if (world.receive(previous, 1, inbox).bytes != 0) {
      EXPECT_TRUE(same(inbox, pattern(size, 1)));
      EXPECT_EQ(world.receive(previous, 1, inbox).bytes, 0U);
    }
  }
}

TEST_F(Deadlines, ASendWhoseWaitTimedOutGoesOnWithoutItsBuffer) {
  Bytes data = pattern(rendezvous_size, 1);
  Request send = world.send_async(next, 1, data);
  EXPECT_ERROR(timed_out, send.wait(briefly));
  EXPECT_FALSE(send.active());
  scribble(data);
  world.barrier();
  Bytes inbox(data.size());
  world.receive(previous, 1, inbox);
  EXPECT_TRUE(same(inbox, pattern(data.size(), 1)));
}

TEST_F(Deadlines, AReceiveGivenUpMidwayLeavesItsMessageFirstInLine) {
  const Bytes data = pattern(2 * mebibyte, 1);
  for (const bool matched : {false, true}) {
    Request send = world.send_async(next, 1, data);
    deliver(1);
    Bytes first(data.size());
    Bytes second(data.size());
    Request receive = matched ? world.matched_probe(previous, 1).receive_async(first)
                              : world.receive_async(previous, 1, first);
    world.barrier();
    // No call can hold a transfer still, so it may have finished by now.
    try {
      receive.wait(Deadline::immediate());
      second = first;
      scribble(first);
    } catch (const Error& error) {
      ASSERT_EQ(error.code(), Errc::timed_out);
      scribble(first);
      EXPECT_TRUE(describes(world.receive(previous, 1, second), previous, 1, data.size()));
    }
    EXPECT_EQ(receive_word(world, previous, 1), 101U);
    send.wait();
    world.barrier();
    EXPECT_TRUE(same(second, data));
    EXPECT_TRUE(is_scribbled(first));
  }
}

TEST_F(Deadlines, ATimedOutWaitAnyGivesUpEveryRequest) {
  post_receives();
  EXPECT_ERROR(timed_out, wait_any(receives, briefly));
  for (const Request& receive : receives) EXPECT_FALSE(receive.active());
  world.barrier();
  deliver(1);
  EXPECT_EQ(receive_word(world, previous, 1), 101U);
  EXPECT_EQ(words, (std::array<Word, 3>{}));
}

TEST_F(Deadlines, ATimedOutWaitAllGivesUpOnlyWhatIsIncomplete) {
  post_receives();
  deliver(1);
  EXPECT_ERROR(timed_out, wait_all(receives, {}, briefly));
  EXPECT_FALSE(receives[0].active());
  EXPECT_FALSE(receives[2].active());
  EXPECT_EQ(receives[1].wait().tag, 1U);
  world.barrier();
  deliver(2);
  EXPECT_EQ(receive_word(world, previous, 2), 102U);
  EXPECT_EQ(words, (std::array<Word, 3>{0, 101, 0}));
}

}  // namespace
}  // namespace oriel::test
