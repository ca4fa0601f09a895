// The fast paths of a blocking send and receive, on the rings from a rank to itself.
#include <gtest/gtest.h>

#include <array>
#include <optional>
#include <vector>

#include "dataplane/engine/runtime.hpp"

namespace oriel::dataplane {
namespace {

class DirectReceive : public testing::Test, public match::FrameWaiter {
 public:
  bool await_frame(const transport::ShmConnection& from) noexcept override {
    return engine.await_frame(from, now, 0);
  }

 protected:
  // The first message makes the state that the fast paths need.
  DirectReceive() {
    for (match::Matcher* each : {&matcher, &other_context}) {
      match::Receive& first = each->receive(0, 0, {});
      each->send_detached(0, 0, {});
      settle();
      each->release(first);
    }
  }

  void settle() {
    while (engine.poll(now)) continue;
  }
  void send(Tag tag, std::size_t size, std::byte fill = {}) {
    ASSERT_TRUE(matcher.send_alone(0, tag, std::vector(size, fill)));
    engine.transmit();
  }
  /// The message's size, if it was taken.
  std::optional<std::size_t> take(Tag tag, std::size_t room = eager_limit, Rank source = 0) {
    status = {source, tag, 0};
    if (!matcher.receive_directly(status, std::span(buffer).first(room), *this)) return {};
    return status.bytes;
  }

  Runtime runtime{Config::from({.wire = "shm", .rank = 0, .size = 1})};
  Engine& engine = runtime.engine();
  match::Matcher& matcher = runtime.endpoint().world.messages();
  match::Matcher& other_context = runtime.endpoint().world.collectives();
  const Time now = Clock::now();
  std::array<std::byte, eager_limit> buffer{};
  Status status;
};

// Credit is returned through polls, and there must be enough of it for every size in turn.
TEST_F(DirectReceive, TakesAnEagerMessageOfAnySizeFromTheRingWithNoPoll) {
  for (std::size_t size = 0; size <= eager_limit; ++size) {
    const auto fill = static_cast<std::byte>(size);
    send(7, size, fill);
    ASSERT_EQ(take(7), size);
    ASSERT_EQ(std::count(buffer.begin(), buffer.begin() + size, fill), size);
    settle();
  }
}

TEST_F(DirectReceive, SendsTheCreditThatIsDueWithNoPoll) {
  const Counters& counters = runtime.endpoint().peers.transport().counters();
  const std::size_t count = match::initial_credit / 4 / eager_limit + 1;
  for (std::size_t sent = 0; sent < count; ++sent) send(7, eager_limit);
  const std::uint64_t frames_before = counters.frames_sent;
  for (std::size_t taken = 0; taken < count; ++taken) ASSERT_EQ(take(7), eager_limit);
  EXPECT_EQ(counters.frames_sent, frames_before + 1);
}

TEST_F(DirectReceive, LeavesAMessageToTheReceiveThatWasPostedFirst) {
  for (const auto& [source, tag] : {std::pair<Rank, Tag>(0, 7), {any_source, 7}, {0, any_tag}}) {
    match::Receive& earlier = matcher.receive(source, tag, buffer);
    send(7, 1);
    send(7, 2);
    EXPECT_FALSE(take(7));
    settle();
    EXPECT_EQ(earlier.status.bytes, 1);
    matcher.release(earlier);
    EXPECT_EQ(take(7), 2);
  }
}

TEST_F(DirectReceive, TakesAnUnexpectedMessageBeforeOneInTheRing) {
  send(7, 1);
  send(8, 2);
  settle();
  send(7, 3);
  EXPECT_EQ(take(7), 1);
  EXPECT_EQ(take(any_tag, 8, any_source), 2);
  EXPECT_EQ(status.source, 0);
  EXPECT_EQ(status.tag, 8);
  EXPECT_EQ(take(7), 3);
  EXPECT_FALSE(take(7));
}

TEST_F(DirectReceive, LeavesAnotherTagOrContextInTheRing) {
  send(8, 1);
  EXPECT_FALSE(take(7));
  EXPECT_EQ(take(8), 1);
  other_context.send_detached(0, 7, {});
  EXPECT_FALSE(take(7));
  status = {0, 7, 0};
  EXPECT_TRUE(other_context.receive_directly(status, {}, *this));
}

TEST_F(DirectReceive, LeavesAMessageThatDoesNotFitToBeTruncated) {
  send(7, 9);
  EXPECT_FALSE(take(7, 8));
  settle();
  EXPECT_FALSE(take(7, 8));
  match::Receive& receive = matcher.receive(0, 7, std::span(buffer).first(8));
  EXPECT_EQ(receive.error, Errc::truncated);
  matcher.release(receive);
}

TEST_F(DirectReceive, LeavesARendezvousToBeCleared) {
  match::Send& synchronous = matcher.send(0, 7, {}, true);
  engine.transmit();
  EXPECT_FALSE(take(7));
  settle();
  EXPECT_FALSE(take(7));
  EXPECT_FALSE(synchronous.done);
  matcher.give_up(synchronous);
}

TEST_F(DirectReceive, ALoneMessageDoesNotOvertakeThoseInTheFrameBeingBuilt) {
  ASSERT_TRUE(matcher.send_now(0, 7, std::span(buffer).first(1)));
  send(7, 2);
  EXPECT_FALSE(take(7)) << "the two share a frame";
  settle();
  EXPECT_EQ(take(7), 1);
  EXPECT_EQ(take(7), 2);
}

TEST_F(DirectReceive, GivesWayOnceATimerIsDue) {
  send(7, 1);
  const auto& rings = *transport::ShmConnection::from(runtime.endpoint().peers.connect(0));
  EXPECT_TRUE(engine.await_frame(rings, now, 0));
  EXPECT_FALSE(engine.await_frame(rings, now + std::chrono::milliseconds(1), 0));
}

}  // namespace
}  // namespace oriel::dataplane
