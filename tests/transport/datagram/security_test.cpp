// What someone on the path, who has no key, can see and do: docs/security.md, line by line.
#include <gmock/gmock.h>

#include <algorithm>
#include <random>
#include <set>

#include "tests/simulation/network.hpp"
#include "tests/transport/datagram/side.hpp"

namespace oriel::simulation {
namespace {

using namespace std::chrono_literals;
using transport::FrameHeader;
using transport::FrameKind;
using transport::Role;

void record_all(Network& network, std::vector<Frame>& frames) {
  network.hook = [&frames](const Frame& frame) {
    frames.push_back(frame);
    return Fate::deliver;
  };
}

bool any_holds(const std::vector<Frame>& frames, Bytes wanted) {
  return std::ranges::any_of(frames, [&](const Frame& frame) {
    return std::search(frame.bytes.begin(), frame.bytes.end(), wanted.begin(), wanted.end()) !=
           frame.bytes.end();
  });
}

TEST(ARelay, SeesNoPayloadTagOrOffsetUnlessBothSidesAreInTheClear) {
  constexpr Tag tag = 0x1122'3344'5566'7788;
  constexpr std::uint32_t offset = 0x0001'2345;
  for (const bool is_clear : {false, true}) {
    Network network({.window_bytes = 256 << 10,
                     .in_the_clear = is_clear ? std::set{0, 1} : std::set<Rank>{},
                     .rails = 2});
    std::vector<Frame> frames;
    record_all(network, frames);
    const Data small = pattern(8, 1);
    const Data large = pattern(100'000, 2);  // encrypted from where it lies
    const Data message = pattern(600, 3);
    Data read(8);
    rma::OriginEpoch& access = network.lock(0, 1);
    ASSERT_EQ(network.start(access, put(large), 100'000), success);
    ASSERT_EQ(network.start(access, put(small), offset), success);
    ASSERT_EQ(network.flush(access), success);
    ASSERT_EQ(network.start(access, get(read), offset), success);
    ASSERT_TRUE(network[0].messages().send_now(1, tag, message));
    ASSERT_EQ(network.unlock(access), success);
    ASSERT_EQ(read, small);
    for (const Bytes secret :
         {Bytes(small), Bytes(large).first(8), Bytes(large).subspan(50'000, 8),
          Bytes(message).first(8), transport::bytes_of(tag), transport::bytes_of(offset)}) {
      EXPECT_EQ(any_holds(frames, secret), is_clear);
    }
  }
}

/// Rank 0's put to rank 1 is held on the wire.
class AHeldPut : public testing::Test {
 protected:
  AHeldPut() {
    network.connect();
    network.hook = [](const Frame& /*frame*/) { return Fate::hold; };
    EXPECT_EQ(network.lock(0, 1).start(put(data), 0), success);
    network.step();
    genuine = network.held.at(0);
    network[0].is_away = true;
  }

  /// Delivers the frame, which must be dropped with no answer and no change to any window.
  void expect_no_effect(const Frame& frame) {
    SimulatedNode& node = network[frame.to];
    const auto drops = [&counters = node.counters] {
      return counters.dropped_corrupt + counters.dropped_duplicate + counters.dropped_foreign +
             counters.dropped_malformed + counters.dropped_wrong_key;
    };
    const auto before = std::tuple(drops() + 1, node.counters.frames_sent, node.window);
    network.inject(frame);
    network.run_for(20us);
    EXPECT_EQ(std::tuple(drops(), node.counters.frames_sent, node.window), before);
    EXPECT_EQ(node.endpoint().peers.find(1 - frame.to)->error(), success);
  }
  void expect_genuine_applied() {
    network.inject(genuine);
    network.settle();
    EXPECT_EQ(network[1].window, data);
  }

  Network network{{.window_bytes = 8}};
  const Data data = pattern(8);
  Frame genuine;
};

TEST_F(AHeldPut, DoesNothingWithAnyBitChanged) {
  for (std::size_t bit = 0; bit < 8 * genuine.bytes.size(); ++bit) {
    Frame changed = genuine;
    changed.bytes[bit / 8] ^= std::byte{1} << (bit % 8);
    expect_no_effect(changed);
  }
  expect_genuine_applied();
}

TEST_F(AHeldPut, DoesNothingAtAnyOtherLength) {
  for (std::size_t size = 1; size < genuine.bytes.size() + 32; ++size) {
    Frame resized = genuine;
    resized.bytes.resize(size);
    if (size != genuine.bytes.size()) expect_no_effect(resized);
  }
  expect_genuine_applied();
}

TEST_F(AHeldPut, DoesNothingInTheClearWithAGoodCrc) {
  Frame clear = genuine;
  clear.bytes.resize(sizeof(FrameHeader));
  clear.header().kind = FrameKind::close;
  clear.header().tag = transport::frame_crc(clear.header(), {});
  expect_no_effect(clear);
}

TEST_F(AHeldPut, DoesNothingWhenItIsReplayed) {
  expect_genuine_applied();
  network[1].window = Data(8);
  expect_no_effect(genuine);
}

TEST_F(AHeldPut, DoesNothingWhenItIsReflectedEvenUnderTheRightToken) {
  expect_genuine_applied();
  Frame reflected = genuine;
  std::swap(reflected.from, reflected.to);
  network[0].is_away = false;
  expect_no_effect(reflected);
  ASSERT_EQ(network.held.back().from, 1);
  const auto answer = std::ranges::find(network.held, 1, &Frame::from);
  reflected.header().token = answer->header().token;
  expect_no_effect(reflected);
}

// Every simulation with faults has a `NonceAudit`. This one does not rely on tokens: the plaintext
// is zeros, so two frames with the same key and nonce would end in the same bytes.
TEST(TheKeystream, NeverRepeatsAcrossResendsKeyChangesRestartsAndRemadeConnections) {
  const Data zeros(200'000);
  for (std::uint64_t seed = 1; seed <= 4; ++seed) {
    Network network(
        {.window_bytes = zeros.size(), .jitter = 20us, .faults = {.seed = seed}, .rails = 2});
    std::minstd_rand random(seed);
    std::set<Data> keystream;
    std::set<std::uint32_t> numbers;
    network.hook = [&](Frame frame) {
      if (frame.has_data() && frame.bytes.size() > 1000) {
        EXPECT_TRUE(keystream.emplace(&frame.bytes[500], &frame.bytes[516]).second);
        numbers.insert(frame.header().number);
      }
      return random() % 20 == 0 ? Fate::drop : Fate::deliver;
    };
    const auto write_both_ways = [&] {
      for (const Rank from : {0, 1}) {
        rma::OriginEpoch& access = network.lock(from, 1 - from);
        ASSERT_EQ(network.start(access, put(zeros), 0), success);
        ASSERT_EQ(network.unlock(access), success);
      }
    };
    write_both_ways();
    network.restart(1);
    network[1].endpoint().peers.connect(0);
    network.run_for(50ms);
    write_both_ways();
    for (const Rank rank : {0, 1}) {
      transport::Peers& peers = network[rank].endpoint().peers;
      peers.add(1 - rank, peers.path_to(1 - rank), peers.params());
    }
    network[1].endpoint().peers.connect(0);
    network.run_for(50ms);
    write_both_ways();
    EXPECT_GT(network[0].counters.frames_resent, 0U);
    EXPECT_GT(keystream.size(), 6 * zeros.size() / 1472);
    EXPECT_LT(*numbers.begin(), 1000U);  // past the first change of key
  }
}

TEST(ARecording, DoesNotBringBackTheKeysOfAConnectionThatIsMadeAgain) {
  Network network({.window_bytes = 8});
  std::vector<Frame> recording;
  record_all(network, recording);
  const Data data = pattern(8);
  rma::OriginEpoch& access = network.lock(0, 1);
  ASSERT_EQ(network.start(access, put(data), 0), success);
  ASSERT_EQ(network.unlock(access), success);
  network.hook = nullptr;
  network.remove(0);

  network[1].window = Data(8);
  transport::Peers& peers = network[1].endpoint().peers;
  const transport::Connection& again = peers.add(0, peers.path_to(0), peers.params());
  for (const Frame& frame : recording) network.inject(frame);
  network.settle();
  EXPECT_FALSE(again.has_opened());
  EXPECT_EQ(network[1].window, Data(8));
}

TEST(ARecording, OfAJobInTheClearEndsNoConnectionOfAnEncryptedOne) {
  std::vector<Frame> recording;
  Network earlier({.in_the_clear = {0, 1}});
  for (const Rank rank : {0, 1}) earlier.restart(rank);  // for other nonces
  record_all(earlier, recording);
  earlier.connect();
  Network network;
  for (int round = 0; round < 2; ++round) {
    for (const Frame& frame : recording) network.inject(frame);
    EXPECT_EQ(network.unlock(network.lock(0, 1)), success);
  }
}

void report_unreachable(SimulatedNode& node, const Frame& quoted) {
  std::copy_n(quoted.bytes.begin(), sizeof(drivers::PortUnreachable),
              node.port_unreachable.emplace().begin());
}

TEST(ForgedIcmp, ThatQuotesEveryFrameEndsNothingUntilThePeerDies) {
  Network network({.step = 1ms});
  network.connect();
  const match::Receive& receive = network[0].messages().receive(1, 0, {});
  network.hook = [&](const Frame& frame) {
    if (frame.from == 0) report_unreachable(network[0], frame);
    return Fate::deliver;
  };
  network[0].messages().send_detached(1, 1, {});
  for (int pause = 0; pause < 5; ++pause) {
    network.run_for(300ms);
    network[1].is_away = true;
    network.run_for(400ms);
    network[1].is_away = false;
  }
  network.run_for(10ms);
  EXPECT_FALSE(receive.done);
  network.remove(1);
  network.run_for(900ms);
  EXPECT_TRUE(receive.done);
  EXPECT_EQ(receive.error, Errc::peer_lost);
}

// The forger has seen one frame, and guesses every field of the later ones but their tags.
TEST(ForgedIcmp, FromSomeoneWhoNoLongerReadsThePathEndsNothingWhileThePeerIsStopped) {
  Network network({.step = 1ms});
  network.connect();
  network[1].is_away = true;
  std::optional<transport::AuthTag> seen;
  network.hook = [&](Frame frame) {
    if (!seen) seen = frame.header().tag;
    frame.header().tag = *seen;
    report_unreachable(network[0], frame);
    return Fate::deliver;
  };
  rma::OriginEpoch& access = network.lock(0, 1);
  access.flush();
  network.run_for(3s);
  ASSERT_TRUE(seen);
  network[1].is_away = false;
  EXPECT_EQ(network.unlock(access), success);
}

TEST(ForgedIcmp, ThatQuotesARecordedHelloEndsNothingButARealOneDoes) {
  for (const bool is_recorded : {true, false}) {
    Network network({.connect_timeout = 60s, .step = 1ms});
    network[1].is_away = true;
    std::optional<Frame> quoted;
    network.hook = [&](const Frame& frame) {
      if (!quoted || !is_recorded) quoted = frame;
      report_unreachable(network[0], *quoted);
      return Fate::drop;
    };
    const transport::Connection& connection = network[0].endpoint().peers.connect(1);
    network.run_for(is_recorded ? 3s : 1s);
    EXPECT_EQ(connection.error(), is_recorded ? success : Errc::peer_lost);
  }
}

TEST(EncryptOff, OnOneRankIsAnErrorOnBothAndSendsNoData) {
  for (const Rank clear : {0, 1}) {
    Network network({.in_the_clear = {clear}});
    std::vector<Frame> frames;
    record_all(network, frames);
    EXPECT_EQ(network.unlock(network.lock(0, 1)), Errc::encryption_mismatch);
    network.settle();
    EXPECT_EQ(network.unlock(network.lock(1, 0)), Errc::encryption_mismatch);
    for (const Frame& frame : frames) EXPECT_EQ(frame.kind(), FrameKind::hello);
  }
  EXPECT_THAT(make_error_code(Errc::encryption_mismatch).message(),
              testing::HasSubstr("encrypt=off"));
}

TEST(EncryptOff, OnAServerOrItsClientIsAnErrorThatBothName) {
  for (const bool server_encrypts : {false, true}) {
    Side server(Role::server, {.encrypts = server_encrypts});
    Side client(Role::client, {.encrypts = !server_encrypts});
    testing::internal::CaptureStderr();
    converse(client, server, client.dial());
    EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("encrypt=off"));
    EXPECT_EQ(client.server().error(), Errc::encryption_mismatch);
    EXPECT_EQ(server.client(), nullptr);
  }
}

/// A client has had its cookie, and its second hello has yet to reach the server.
class ADial : public testing::Test {
 protected:
  void finish() {
    converse(client, server, second);
    ASSERT_TRUE(client.server().has_opened());
  }
  void expect_it_to_last() {
    run_for(15s, client, server);
    EXPECT_EQ(client.server().error(), success);
    ASSERT_NE(server.client(), nullptr);
    EXPECT_EQ(server.client()->error(), success);
  }

  Side server{Role::server, {.is_prompt = false}};
  Side client{Role::client};
  const Frame first = client.dial();
  const Frame retry = server.answer(first);
  const Frame second = client.answer(retry);
};

TEST_F(ADial, TakesTwoRoundTripsAndAPlaceOnlyInTheSecond) {
  EXPECT_EQ(server.client(), nullptr);
  EXPECT_LE(retry.bytes.size(), first.bytes.size());
  client.answer(server.answer(second));
  EXPECT_TRUE(client.server().has_opened());
  EXPECT_TRUE(server.client()->has_opened());
}

TEST_F(ADial, CannotBeOvertakenByItsOwnHelloFromAnotherAddress) {
  Frame copy = second;
  copy.from = 9;
  client.answer(server.answer(copy));
  EXPECT_EQ(server.client(), nullptr);
  EXPECT_EQ(server.answer(second).to, transport::client_rank);
  expect_it_to_last();
}

/// A third party has fetched a cookie for its own address with a copy of the client's first hello,
/// has had the client sign it, and has been admitted with a copy of that.
class ARelayedCookie : public testing::Test {
 protected:
  static constexpr Rank third_party = 9;
  static Frame copied(Frame frame) {
    frame.from = third_party;
    return frame;
  }

  Frame first_frame() {
    Frame frame;
    for (int tick = 0; tick < 10 && frame.bytes.empty(); ++tick) {
      client.now += 1ms;
      frame = client.answer();
    }
    return frame;
  }
  void expect_answers_to_reach_the_client_alone() {
    for (const Time end = client.now + 15s; client.now < end; server.now = client.now += 10ms) {
      for (const Frame& frame : {copied(second), client.answer()}) {
        const Frame answer = server.answer(frame);
        if (answer.bytes.empty()) continue;
        ASSERT_EQ(answer.to, transport::client_rank);
        converse(server, client, answer);
      }
    }
    EXPECT_TRUE(client.server().has_opened());
    EXPECT_EQ(client.server().error(), success);
  }

  Side server{Role::server};
  Side client{Role::client};
  const Frame second = client.answer(server.answer(copied(client.dial())));
  const Frame admission = server.answer(copied(second));
};

TEST_F(ARelayedCookie, DoesNotKeepTheServersAnswersFromItsClient) {
  ASSERT_EQ(admission.to, third_party);
  for (Frame frame = second; !client.server().has_opened();) {
    const Frame answer = server.answer(frame);
    ASSERT_EQ(answer.to, transport::client_rank);
    server.answer(copied(second));
    frame = client.answer(answer);
    if (client.server().has_opened()) server.answer(frame.bytes.empty() ? first_frame() : frame);
  }
  expect_answers_to_reach_the_client_alone();
}

TEST_F(ARelayedCookie, GainsNothingByPassingTheAdmissionOnAndCopyingTheFirstFrame) {
  Frame frame = client.answer(admission);
  if (frame.bytes.empty()) frame = first_frame();
  server.answer(frame);
  server.answer(copied(frame));
  expect_answers_to_reach_the_client_alone();
}

TEST_F(ADial, IsNotDisturbedByItsRecording) {
  finish();
  for (const Frame& hello : {first, second}) converse(client, server, hello);
  converse(server, client, retry);
  Side another(Role::server);
  client.answer(another.answer(first));
  expect_it_to_last();
}

TEST_F(ADial, CannotBeReplayedToHoldAPlaceAtThatServerOrItsSuccessor) {
  finish();
  client.server().close();
  run_for(1s, client, server);
  Side successor(Role::server);
  for (Side* target : {&server, &successor}) {
    for (const Frame& hello : {first, second}) target->answer(hello);
    EXPECT_EQ(target->client(), nullptr);
    Side next(Role::client);
    converse(next, *target, next.dial());
    EXPECT_TRUE(next.server().has_opened());
  }
}

TEST_F(ADial, ThatAFullServerRefusedCannotBeReplayedOnceThereIsRoom) {
  Side rival(Role::client);
  converse(rival, server, rival.dial());
  EXPECT_EQ(server.answer(second).kind(), FrameKind::refusal);
  server.client()->fail(Errc::peer_lost);
  server.answer(second);
  EXPECT_EQ(server.client(), nullptr);
}

TEST_F(ADial, ChoosesAServersAddressByNeitherARefusalNorARecording) {
  Side later(Role::client);
  const Frame hello = later.dial();
  later.answer(Side(Role::server, {.key = "a guess"}).answer(hello));
  later.answer(retry);
  EXPECT_FALSE(later.is_peer_proven);
  later.answer(server.answer(hello));
  EXPECT_TRUE(later.is_peer_proven);
}

TEST_F(ADial, OutlivesForgedRefusals) {
  Side forger(Role::server, {.key = "a guess"});
  const Frame refusal = forger.answer(first);
  ASSERT_EQ(refusal.kind(), FrameKind::refusal);
  const Frame of_challenge = forger.answer(client.answer(refusal));
  client.answer(of_challenge);
  client.now += 400ms;
  client.answer(of_challenge);
  finish();
  client.answer(of_challenge);
  expect_it_to_last();
}

TEST(ARefusal, OfARecordedHelloEndsNoDialWhileTheServerHasYetToStart) {
  Side client(Role::client);
  const Frame refusal = Side(Role::server, {.key = "a guess"}).answer(client.dial());
  for (const Time end = client.now + 5s; client.now < end; client.now += 10ms) {
    client.answer(refusal);
  }
  Side server(Role::server);
  run_for(1s, client, server);
  EXPECT_TRUE(client.server().has_opened());
  EXPECT_EQ(client.server().error(), success);
}

TEST_F(ADial, EndsAtItsTimeoutThoughARecordedRetryCancelsEveryRefusal) {
  Side forger(Role::server, {.key = "a guess"});
  const Frame refusal = forger.answer(client.answer(forger.answer(first)));
  for (const Time end = client.now + 61s; client.now < end; client.now += 100ms) {
    client.answer(refusal);
    client.answer(retry);
  }
  EXPECT_THAT(client.server().error(), testing::AnyOf(Errc::peer_unreachable, Errc::wrong_key));
}

// On a long path the first hello is repeated, and each copy is answered.
TEST_F(ADial, TimesItsRoundTripFromTheFirstRetry) {
  client.now += 15ms;
  client.answer(retry);
  client.now += 5ms;
  finish();
  EXPECT_EQ(client.server().stats().least_round_trip, 20ms);
}

TEST_F(ADial, OutlivesAResetForEveryFrame) {
  finish();
  Side forger(Role::server, {.key = "a guess"});
  int resets = 0;
  for (const Time end = client.now + 15s; client.now < end; server.now = client.now += 10ms) {
    const Frame frame = client.answer();
    const Frame reset = forger.answer(frame);
    resets += !reset.bytes.empty() && reset.kind() == FrameKind::reset ? 1 : 0;
    client.answer(reset);
    client.now += 1ms;
    converse(client, server, frame);
  }
  EXPECT_GT(resets, 1);
  expect_it_to_last();
}

TEST_F(ADial, OutlivesResetsThatQuoteARecordedTagWhileItsServerComputes) {
  finish();
  Side forger(Role::server, {.key = "a guess"});
  std::optional<transport::AuthTag> seen;
  for (const Time end = client.now + 5s; client.now < end; client.now += 10ms) {
    Frame guess = client.answer();
    if (guess.bytes.empty() || !belongs_to_connection(guess.kind())) continue;
    if (!seen) seen = guess.header().tag;
    guess.header().tag = *seen;
    client.answer(forger.answer(guess));
  }
  ASSERT_TRUE(seen);
  expect_it_to_last();
}

// The client computes between the first reset and its first ping, and the path is slow.
TEST_F(ADial, GivesItsServerHalfASecondFromTheFirstPingAfterAReset) {
  finish();
  Side forger(Role::server, {.key = "a guess"});
  Frame reset;
  for (const Time end = client.now + 3s; reset.bytes.empty() && client.now < end;) {
    client.now += 10ms;
    reset = forger.answer(client.answer());
  }
  ASSERT_FALSE(reset.bytes.empty());
  client.answer(reset);
  client.now += 1s;
  for (const Time end = client.now + 450ms; client.now < end; client.now += 10ms) {
    client.answer(forger.answer(client.answer()));
  }
  expect_it_to_last();
}

// The server is not prompt and its host still answers, so silence alone would never end it.
TEST_F(ADial, EndsSoonAfterItsFirstPingToAServerRestartedOnThePort) {
  finish();
  run_for(200ms, client, server);  // until nothing is left to acknowledge
  Side successor(Role::server);
  run_for(3500ms, client, successor);
  EXPECT_EQ(client.server().error(), Errc::peer_lost);
}

}  // namespace
}  // namespace oriel::simulation
