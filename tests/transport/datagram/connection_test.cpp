// What a connection sends and refuses: frame counts, the handshake, bad frames and closing.
#include <gtest/gtest.h>

#include <array>
#include <string_view>

#include "tests/simulation/network.hpp"
#include "transport/datagram/checksum.hpp"

namespace oriel::simulation {
namespace {

using namespace std::chrono_literals;
using transport::FrameKind;

Errc write_window(Network& network, Rank from, Rank to, const Data& data) {
  rma::OriginEpoch& access = network.lock(from, to);
  const Errc started = network.start(access, put(data), 0);
  const Errc ended = network.unlock(access);
  return started != success ? started : ended;
}

void record(Network& network, std::vector<Frame>& frames) {
  network.hook = [&frames](const Frame& frame) {
    frames.push_back(frame);
    return Fate::deliver;
  };
}

TEST(FrameCount, PutAndFlushTakeOneFrameEachWay) {
  Network network({.window_bytes = 8});
  rma::OriginEpoch& access = network.lock(0, 1);
  ASSERT_EQ(network.flush(access), success);
  for (std::uint64_t round = 0; round < 100; ++round) {
    const Counters origin = network[0].counters;
    const Counters target = network[1].counters;
    const Data data = pattern(8, round);
    ASSERT_EQ(access.start(put(data), 0), success);
    ASSERT_EQ(network.flush(access), success);
    ASSERT_EQ(network[1].window, data);
    ASSERT_EQ(network[0].counters.frames_sent, origin.frames_sent + 1);
    ASSERT_EQ(network[1].counters.frames_sent, target.frames_sent + 1);
  }
}

TEST(FrameCount, LockPutAndUnlockTakeOneFrameEachWay) {
  Network network({.window_bytes = 8});
  network.connect();
  for (std::uint64_t round = 0; round < 100; ++round) {
    const Counters origin = network[0].counters;
    const Counters target = network[1].counters;
    ASSERT_EQ(write_window(network, 0, 1, pattern(8, round)), success);
    ASSERT_EQ(network[1].window, pattern(8, round));
    ASSERT_EQ(network[0].counters.frames_sent, origin.frames_sent + 1);
    ASSERT_EQ(network[1].counters.frames_sent, target.frames_sent + 1);
  }
}

TEST(FrameCount, SmallPutsAndAMessageShareAFrame) {
  Network network({.window_bytes = 400});
  network.connect();
  const std::uint64_t before = network[0].counters.frames_sent;
  const Data data = pattern(400);
  rma::OriginEpoch& access = network.lock(0, 1);
  for (std::size_t at = 0; at < data.size(); at += 8) {
    ASSERT_EQ(access.start(put(Bytes(data).subspan(at, 8)), at), success);
  }
  ASSERT_TRUE(network[0].messages().send_now(1, 7, {}));
  ASSERT_EQ(network.unlock(access), success);
  EXPECT_EQ(network[1].window, data);
  EXPECT_TRUE(network[1].messages().receive(0, 7, {}).done);
  EXPECT_EQ(network[0].counters.frames_sent, before + 1);
}

TEST(Handshake, BothSidesMayOpenAtOnce) {
  Network network;
  const Data data = pattern(4096);
  network[1].endpoint().peers.connect(0);
  EXPECT_EQ(write_window(network, 0, 1, data), success);
  EXPECT_EQ(write_window(network, 1, 0, data), success);
  EXPECT_EQ(network[0].window, data);
  EXPECT_EQ(network[1].window, data);
  EXPECT_EQ(network[0].counters.frames_resent + network[1].counters.frames_resent, 0U);
}

TEST(Handshake, ARankThatConnectsAfterAnsweringAHelloTimesTheRoundTripFromItsAnswer) {
  Network network({.latency = 10ms, .step = 100us});
  network[0].endpoint().peers.connect(1);
  network.run_for(29ms);
  const transport::Connection& late = network[1].endpoint().peers.connect(0);
  network.run_for(5ms);
  ASSERT_TRUE(late.has_opened());
  EXPECT_GE(late.stats().least_round_trip, 20ms);
}

TEST(Handshake, SurvivesTheLossOfAnyLeg) {
  for (int leg = 0; leg < 3; ++leg) {
    SCOPED_TRACE(leg);
    Network network;
    network.drop_one([](const Frame& frame) { return frame.kind() == FrameKind::hello; }, leg);
    EXPECT_EQ(write_window(network, 0, 1, pattern(4096)), success);
    EXPECT_EQ(network[1].window, pattern(4096));
    EXPECT_EQ(network[0].counters.frames_sent - network[1].counters.frames_received +
                  network[1].counters.frames_sent - network[0].counters.frames_received,
              1U);
  }
}

TEST(Handshake, AWrongKeyIsCountedAndNeverAnswered) {
  Network network({.keys = {{0, "another key"}}});
  EXPECT_EQ(write_window(network, 0, 1, pattern(8)), Errc::peer_unreachable);
  EXPECT_GT(network[1].counters.dropped_wrong_key, 0U);
  EXPECT_EQ(network[1].counters.dropped_wrong_key, network[1].counters.frames_received);
  EXPECT_EQ(network[1].counters.frames_sent, 0U);
  EXPECT_EQ(network[1].window, Data(4096));
}

TEST(Handshake, AReplayOfAnEarlierIncarnationIsUseless) {
  for (const Rank restarted : {0, 1}) {
    SCOPED_TRACE(restarted);
    std::vector<Frame> recording;
    Network network({.window_bytes = 8});
    record(network, recording);
    ASSERT_EQ(write_window(network, 0, 1, pattern(8, 1)), success);
    network.settle();
    network.hook = nullptr;
    network.restart(restarted);
    if (restarted == 0) network.connect();
    network[1].window.assign(8, std::byte{});

    // Nobody answers for the recording.
    network.hook = [](const Frame&) { return Fate::drop; };
    for (const Frame& frame : recording) {
      if (frame.to == 1) network.inject(frame);
    }
    network.settle();
    EXPECT_EQ(network[1].window, Data(8));
    EXPECT_GT(network[1].counters.dropped_wrong_key, 0U);

    network.hook = nullptr;
    network.connect(restarted, 1 - restarted);
    EXPECT_EQ(write_window(network, 0, 1, pattern(8, 2)), success);
    EXPECT_EQ(network[1].window, pattern(8, 2));
  }
}

TEST(Handshake, ANewIncarnationFailsOldOperationsAndThenWorks) {
  Network network({.window_bytes = 8});
  const Data data = pattern(8);
  rma::OriginEpoch& access = network.lock(0, 1);
  const match::Receive& receive = network[0].messages().receive(1, 1, {});
  const match::Send& send = network[0].messages().send(1, 2, data, true);
  ASSERT_EQ(network.flush(access), success);

  network.restart(1);
  ASSERT_EQ(access.start(put(data), 0), success);
  network.connect(1, 0);
  EXPECT_EQ(network.unlock(access), Errc::peer_lost);
  EXPECT_EQ(network.wait(receive), Errc::peer_lost);
  EXPECT_EQ(network.wait(send), Errc::peer_lost);
  EXPECT_EQ(network[1].window, Data(8));

  EXPECT_EQ(write_window(network, 0, 1, data), success);
  EXPECT_EQ(network[1].window, data);
  for (const Rank from : {0, 1}) {
    network[from].messages().send(1 - from, 3, {}, false);
    EXPECT_EQ(network.wait(network[1 - from].messages().receive(from, 3, {})), success);
  }
}

TEST(Handshake, ASuccessorWithNothingToSendRepeatsItsLastHello) {
  Network network;
  network.connect();
  const match::Receive& receive = network[0].messages().receive(1, 1, {});
  network.restart(1);
  network.drop_one([](const Frame& frame) { return frame.from == 1; }, 1);
  network.connect(1, 0);
  EXPECT_EQ(network.wait(receive), Errc::peer_lost);
}

TEST(Handshake, BothSidesKeepToTheSmallerMtu) {
  std::vector<Frame> frames;
  Network network({.max_payloads = {{1, 600}}});
  record(network, frames);
  for (const Rank from : {0, 1}) {
    frames.clear();
    ASSERT_EQ(write_window(network, from, 1 - from, pattern(4096)), success);
    EXPECT_EQ(network[1 - from].window, pattern(4096));
    EXPECT_EQ(network[from].endpoint().peers.find(1 - from)->max_payload(), 600U);
    for (const Frame& frame : frames) EXPECT_LE(frame.bytes.size(), 600U);
  }
}

TEST(BadFrame, IsCountedAndHasNoEffect) {
  struct Damage {
    const char* name;
    std::uint64_t Counters::*counter;
    void (*apply)(Frame&);
  };
  const std::array<Damage, 6> damages{{
      {"short", &Counters::dropped_malformed, [](Frame& frame) { frame.bytes.resize(31); }},
      {"version", &Counters::dropped_foreign, [](Frame& frame) { ++frame.header().version; }},
      {"kind", &Counters::dropped_malformed,
       [](Frame& frame) { frame.header().kind = FrameKind{99}; }},
      {"tag", &Counters::dropped_corrupt, [](Frame& frame) { frame.bytes.back() ^= std::byte{1}; }},
      {"token", &Counters::dropped_wrong_key,
       [](Frame& frame) { frame.header().token ^= std::uint64_t{1} << 40; }},
      {"index", &Counters::dropped_wrong_key,
       [](Frame& frame) { frame.header().token |= transport::token_index_mask; }},
  }};
  for (const Damage& damage : damages) {
    SCOPED_TRACE(damage.name);
    Network network({.window_bytes = 8});
    network.connect();
    network.hook = [](const Frame&) { return Fate::hold; };
    ASSERT_EQ(network.lock(0, 1).start(put(pattern(8)), 0), success);
    network.step();
    ASSERT_EQ(network.held.size(), 1U);

    Frame bad = network.held[0];
    damage.apply(bad);
    const Counters before = network[1].counters;
    network.inject(bad);
    network.settle();
    EXPECT_EQ(network[1].counters.*damage.counter, before.*damage.counter + 1);
    EXPECT_EQ(network[1].counters.frames_sent, before.frames_sent);
    EXPECT_EQ(network[1].window, Data(8));
    EXPECT_EQ(network[1].pool.in_use(), 0U);

    network.inject(network.held[0]);
    network.settle();
    EXPECT_EQ(network[1].window, pattern(8));
  }
}

TEST(Checksum, GivesTheKnownAnswerOfCrc32c) {
  const std::string_view digits = "123456789";
  EXPECT_EQ(~transport::extend_crc(~0U, std::as_bytes(std::span(digits))), 0xE3069283U);
}

TEST(Checksum, ShortAndLongPathsAgree) {
  const Data data = pattern(2048);
  std::uint32_t byte_by_byte = ~0U;
  for (std::size_t size = 1; size <= data.size(); ++size) {
    byte_by_byte = transport::extend_crc(byte_by_byte, Bytes(data).subspan(size - 1, 1));
    ASSERT_EQ(transport::extend_crc(~0U, Bytes(data).first(size)), byte_by_byte) << size;
  }
  EXPECT_EQ(transport::frame_crc({}, Bytes(data).first(50), Bytes(data).subspan(50)),
            transport::frame_crc({}, data));
}

TEST(Shutdown, DeliversEverythingWhicheverFrameIsLost) {
  for (const FrameKind lost :
       {FrameKind::data, FrameKind::acknowledgement, FrameKind::close, FrameKind::closed}) {
    SCOPED_TRACE(static_cast<int>(lost));
    Network network;
    network.connect();
    network.drop_one([lost](const Frame& frame) { return frame.kind() == lost; });
    Data buffer(8);
    const match::Receive& receive = network[1].messages().receive(0, 1, buffer);
    ASSERT_TRUE(network[0].messages().send_now(1, 1, pattern(8)));
    network[0].endpoint().peers.close();
    network.run_for(10ms);
    EXPECT_EQ(network.wait(receive), success);
    EXPECT_EQ(buffer, pattern(8));
    for (const Rank rank : {0, 1}) {
      EXPECT_TRUE(network[rank].endpoint().peers.is_closed());
      EXPECT_EQ(network[rank].pool.in_use(), 0U);
    }
  }
}

TEST(Shutdown, AnOrderlyCloseAndItsAnswersCarryTheFinalAck) {
  std::vector<Frame> frames;
  Network network({.in_the_clear = {0, 1}});  // or the duplicate would be dropped as a replay
  network.connect();
  for (const Rank from : {0, 1}) ASSERT_TRUE(network[from].messages().send_now(1 - from, 1, {}));
  network.settle();
  record(network, frames);
  network[0].endpoint().peers.close();
  network.run_for(10ms);
  ASSERT_EQ(frames.size(), 2U);
  network.inject(frames[0]);  // a duplicate, after the end
  network.settle();
  ASSERT_EQ(frames.size(), 3U);
  EXPECT_EQ(frames[0].kind(), FrameKind::close);
  EXPECT_EQ(frames[2].kind(), FrameKind::closed);
  for (Frame& frame : frames) EXPECT_EQ(frame.header().acknowledged, transport::first_sequence + 1);
}

TEST(Shutdown, EndsAlthoughNoCloseIsEverAnswered) {
  Network network;
  ASSERT_EQ(write_window(network, 0, 1, pattern(8)), success);
  network.settle();
  network.hook = [](const Frame&) { return Fate::drop; };
  network[0].endpoint().peers.close();
  network.run_for(500ms);
  EXPECT_TRUE(network[0].endpoint().peers.is_closed());
}

}  // namespace
}  // namespace oriel::simulation
