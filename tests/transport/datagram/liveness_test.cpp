#include "transport/datagram/liveness.hpp"

#include "tests/transport/datagram/parts.hpp"

namespace oriel::transport {
namespace {

using namespace std::chrono_literals;

struct FakeHost final : drivers::Driver {
  [[nodiscard]] drivers::Capabilities capabilities() const noexcept override { return {}; }
  [[nodiscard]] drivers::PathInfo path_info(drivers::Route /*route*/) const noexcept override {
    return {.is_remote = true};
  }
  std::size_t receive(std::span<pools::FragmentPtr> /*frames*/) noexcept override { return 0; }
  void transmit(std::span<pools::FragmentPtr> /*frames*/) noexcept override {}
  bool lost(drivers::Route /*route*/) noexcept override { return has_process_gone; }
  std::optional<drivers::PortUnreachable> take_port_unreachable(
      drivers::Route /*route*/) noexcept override {
    return std::exchange(report, std::nullopt);
  }
  void probe_host(drivers::Route /*route*/) noexcept override { has_reply = replies; }
  bool take_probe_reply(drivers::Route /*route*/) noexcept override {
    return std::exchange(has_reply, false);
  }

  bool has_process_gone = false;
  bool replies = false;
  bool has_reply = false;
  std::optional<drivers::PortUnreachable> report;
};

class LivenessAlone : public testing::Test {
 protected:
  static constexpr std::uint64_t token = 0x1234;

  Liveness::Action check(bool has_drained = true) {
    const Liveness::Action action = liveness.check(rails, {token, next_number}, has_drained, now);
    next_number += action.ping ? 1 : 0;
    return action;
  }
  Liveness::Action report_unreachable(std::uint64_t quoted, std::uint32_t number) {
    reinterpret_cast<Le56&>(host.report.emplace()[offsetof(FrameHeader, token)]) = quoted;
    reinterpret_cast<Le32&>((*host.report)[offsetof(FrameHeader, number)]) = number;
    return check();
  }
  /// Lets the peer be silent for `time`, or until that is a failure.
  Errc wait(Duration time) {
    for (const Time end = now + time; now < end; now += 1ms) {
      EXPECT_EQ(check().failure, success);
      if (!liveness.is_probing()) continue;
      const Liveness::Action action = liveness.on_tick(rails, now);
      pings += action.ping ? 1 : 0;
      if (action.failure != success) return action.failure;
    }
    return success;
  }

  FakeHost host;
  Rails rails{{{{&host, 0}}}};
  Liveness liveness{{.idle_timeout = 1s, .first_contact_timeout = 4s}};
  Time now = start;
  int pings = 0;
  std::uint32_t next_number = ~0U;
};

TEST_F(LivenessAlone, APromptPeerIsPingedAfterAQuarterOfTheTimeoutAndThenLost) {
  host.replies = true;
  liveness.on_established(rails, true, now);
  EXPECT_EQ(wait(250ms), success);
  EXPECT_EQ(pings, 0);
  EXPECT_EQ(wait(750ms), Errc::peer_lost);
  EXPECT_EQ(pings, 32);
}

TEST_F(LivenessAlone, AnyFrameStopsTheKeepalive) {
  liveness.on_established(rails, true, now);
  for (int left = 3; left > 0; --left) {
    ASSERT_EQ(wait(700ms), success);
    liveness.on_frame(now);
    EXPECT_FALSE(liveness.is_probing());
  }
}

TEST_F(LivenessAlone, APeerThatIsNotPromptIsLostOnlyWhenItsHostStopsReplying) {
  liveness.on_established(rails, false, now);
  EXPECT_EQ(wait(2s), success);  // a host that has never replied may be filtering the probes
  host.replies = true;
  EXPECT_EQ(wait(2s), success);
  host.replies = false;
  EXPECT_EQ(wait(1s), Errc::peer_lost);
}

TEST_F(LivenessAlone, APeerThatNeverAnswersIsUnreachableAndIsNotPinged) {
  liveness.on_connecting(now);
  EXPECT_EQ(wait(2s), success);
  EXPECT_EQ(wait(2s), Errc::peer_unreachable);
  EXPECT_EQ(pings, 0);
}

TEST_F(LivenessAlone, ItTakesTwoReportsInARowThatQuoteTheTokenAndThenSilence) {
  liveness.on_established(rails, true, now);
  EXPECT_FALSE(report_unreachable(token + 1, next_number - 1).ping);
  EXPECT_TRUE(report_unreachable(token, next_number - 1).ping);
  liveness.on_frame(now);
  EXPECT_TRUE(report_unreachable(token, next_number - 1).ping);
  EXPECT_EQ(report_unreachable(token, next_number - 1).failure, success);
  now += Liveness::report_grace - 1ms;
  for (int left = 3; left > 0; --left) EXPECT_EQ(check().failure, success);
  now += 1ms;
  EXPECT_EQ(check().failure, success);
  EXPECT_EQ(check().failure, Errc::peer_lost);
}

TEST_F(LivenessAlone, ReportsThatQuoteAnOldFrameOrAnUnsentOneEndNothing) {
  liveness.on_established(rails, true, now);
  const std::uint32_t recorded = next_number - 1;
  for (int round = 0; round < 20; ++round, now += 100ms) {
    EXPECT_EQ(report_unreachable(token, round % 2 == 0 ? recorded : next_number).failure, success);
  }
}

TEST_F(LivenessAlone, ADeadPeersLastFramesAreReceivedFirst) {
  liveness.on_established(rails, true, now);
  host.has_process_gone = true;
  EXPECT_EQ(check().failure, success);
  EXPECT_EQ(check(false).failure, success);
  EXPECT_EQ(check().failure, Errc::peer_lost);
}

}  // namespace
}  // namespace oriel::transport
