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

FrameHeader header_with(std::uint64_t token) {
  FrameHeader header{};
  header.token = token;
  return header;
}

class LivenessAlone : public testing::Test {
 protected:
  static constexpr std::uint64_t token = 0x1234;

  Liveness::Action check(bool has_drained = true) {
    const Liveness::Action action = liveness.check(rails, token, sent, has_drained, now);
    if (action.ping) send();
    return action;
  }
  void send() {
    ++last_sent.tag[0];
    sent.add(last_sent);
  }
  Liveness::Action report_unreachable(FrameHeader quoted) {
    std::memcpy(host.report.emplace().data(), &quoted, sizeof *host.report);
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
  SentTags sent;
  FrameHeader last_sent = header_with(token);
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
  EXPECT_FALSE(report_unreachable(header_with(token + 1)).ping);
  EXPECT_TRUE(report_unreachable(last_sent).ping);
  liveness.on_frame(now);
  EXPECT_TRUE(report_unreachable(last_sent).ping);
  EXPECT_EQ(report_unreachable(last_sent).failure, success);
  now += Liveness::report_grace - 1ms;
  for (int left = 3; left > 0; --left) EXPECT_EQ(check().failure, success);
  now += 1ms;
  EXPECT_EQ(check().failure, success);
  EXPECT_EQ(check().failure, Errc::peer_lost);
}

TEST_F(LivenessAlone, ReportsThatQuoteAnOldFrameOrABlankTagEndNothing) {
  liveness.on_established(rails, true, now);
  report_unreachable(last_sent);
  const FrameHeader answered = last_sent;
  liveness.on_frame(now);
  for (int round = 0; round < 20; ++round, now += 100ms) {
    EXPECT_EQ(report_unreachable(round % 2 == 0 ? answered : header_with(token)).failure, success);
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
