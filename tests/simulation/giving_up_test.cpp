// What is left when a caller gives up, runs out of room or loses a peer midway.
#include <gtest/gtest.h>

#include <array>

#include "rma/origin/epoch.hpp"
#include "tests/simulation/network.hpp"

namespace oriel::simulation {
namespace {

using rma::LockKind;

constexpr std::size_t large_size = 200'000;

TEST(GivingUp, SeveralHalfReceivedMessagesGoBackInTheirOrder) {
  Network network;
  match::Matcher& receiver = network[1].messages();
  const std::array<Data, 3> sent{pattern(large_size, 0), pattern(large_size, 1),
                                 pattern(large_size, 2)};
  std::array<Data, 3> buffers{Data(large_size), Data(large_size), Data(large_size)};
  for (const Data& message : sent) network[0].messages().send(1, 7, message, false);
  network.connect();
  network.settle();

  std::vector<match::Receive*> begun;
  begun.reserve(buffers.size());
  for (Data& buffer : buffers) begun.push_back(&receiver.receive(0, 7, buffer));
  for (const int which : {1, 0, 2}) receiver.give_up(*begun[which]);

  for (const Data& message : sent) {
    Data buffer(large_size);
    ASSERT_EQ(network.wait(receiver.receive(0, 7, buffer)), success);
    EXPECT_TRUE(buffer == message);
  }
}

TEST(GivingUp, AnEpochEndedEarlyIsFinishingUntilAllOfItsWriteHasLanded) {
  Network network({.window_bytes = large_size});
  rma::OriginSide& origin_side = network[0].endpoint().origin_side;
  const rma::Window window{{{}, {1, network[1].region.key, large_size}}};
  rma::Epoch epoch;
  epoch.prepare(origin_side, 2);
  epoch.begin(window, LockKind::exclusive);
  Data data = pattern(large_size);
  rma::Epoch::Started started;
  ASSERT_EQ(epoch.start(1, put(data), {}, nullptr, false, started), success);
  epoch.unlock();
  epoch.origin_epoch_at(1)->return_buffers();
  epoch.end();
  data = Data(large_size);

  EXPECT_TRUE(origin_side.is_finishing(&window));
  ASSERT_TRUE(network.run_until([&] { return !origin_side.is_finishing(&window); }));
  EXPECT_TRUE(network[1].window == pattern(large_size));
}

TEST(GivingUp, ADroppedReadDoesNotFailALaterLargeWrite) {
  Network network({.window_bytes = large_size});
  rma::OriginEpoch& access = network.lock(0, 1);
  Data word(8);
  ASSERT_EQ(network.start(access, get(word), 0), success);
  access.return_buffers();

  const Data data = pattern(large_size);
  rma::PendingOp* write = nullptr;
  ASSERT_EQ(access.start(put(data), 0, {}, &write), success);
  EXPECT_EQ(network.wait(*write), success);
  EXPECT_EQ(network.flush(access), Errc::timed_out);
}

TEST(ShortOfRoom, ASmallReadPassesALargeOne) {
  constexpr std::size_t size = std::size_t{8} << 20;
  Network network({.window_bytes = size});
  network[1].window.back() = std::byte{1};
  rma::OriginEpoch& access = network.lock(0, 1);
  Data all(size);
  ASSERT_EQ(network.start(access, get(all), 0), success);
  network.settle();
  ASSERT_EQ(access.locally_complete(), Errc::would_block);

  std::uint64_t before = 1;
  EXPECT_EQ(access.start(increment(before), 0), success);
  ASSERT_TRUE(network.run_until([&] { return before == 0; }));
  EXPECT_EQ(all.back(), std::byte{0});
  EXPECT_EQ(network.flush(access), success);
}

TEST(ShortOfRoom, AMessageThatTrySendAcceptsAtTheCapFindsItsReceive) {
  Network network({.unexpected_limit = 0});
  match::Matcher& sender = network[0].messages();
  network.connect();
  const Data data = pattern(8);
  Tag next = 0;
  for (int refusals = 0; refusals < 3 && next < 100'000;) {
    if (sender.try_send(1, next, data) == success) {
      ++next;
      refusals = 0;
    } else {
      ++refusals;
      network.settle();
    }
  }
  ASSERT_LT(next, 100'000U);

  Data buffer(8);
  EXPECT_EQ(network.wait(network[1].messages().receive(0, next - 1, buffer)), success);
  EXPECT_EQ(buffer, data);
}

TEST(ShortOfRoom, AJumboFrameCarriesNoEagerMessageOverTheLimit) {
  pools::FragmentPool pool({.frames = 256, .frame_capacity = 9216});
  struct Jumbo final : drivers::Driver {
    explicit Jumbo(pools::FragmentPool& frames) : loopback(frames) {}
    [[nodiscard]] drivers::Capabilities capabilities() const noexcept override {
      return {.max_payload = 8972, .receive_frames = drivers::burst_size};
    }
    std::size_t receive(std::span<pools::FragmentPtr> frames) noexcept override {
      return loopback.receive(frames);
    }
    void transmit(std::span<pools::FragmentPtr> frames) noexcept override {
      loopback.transmit(frames);
    }
    drivers::Loopback loopback;
  } wire(pool);
  Counters counters;
  dataplane::Engine engine(pool, counters);
  dataplane::Endpoint& endpoint =
      engine.add_endpoint({{{}, 0, 1, {1}}, {{&wire}}, std::chrono::seconds(1), large_size});
  endpoint.peers.connect(0);
  for (int poll = 0; poll < 8; ++poll) engine.poll({});

  match::Matcher& matcher = endpoint.world.messages();
  ASSERT_TRUE(matcher.send_now(0, 0, pattern(200)));
  EXPECT_FALSE(matcher.send_now(0, 0, pattern(eager_limit + 1)));
}

TEST(LosingAPeer, ItsWaitingWriteIsNotAppliedAndTheWindowStaysOpen) {
  Network network({.ranks = 3});
  ASSERT_EQ(network.flush(network.lock(0, 1)), success);
  const Data data = pattern(8);
  ASSERT_EQ(network.start(network.lock(0, 1, LockKind::exclusive), put(data), 0), success);
  network.settle();

  network.restart(0);
  network.connect();
  EXPECT_EQ(network.unlock(network.lock(2, 1, LockKind::exclusive)), success);
  EXPECT_EQ(word_at(network[1].window, 0), 0U);
}

TEST(LosingAPeer, AConnectionThatFailsHereFailsThereToo) {
  Network network;
  network.connect();
  const match::Receive& waiting = network[1].messages().receive(0, 0, {});
  network.settle();
  network[0].endpoint().peers.connect(1).fail(Errc::out_of_memory);
  EXPECT_EQ(network.wait(waiting), Errc::peer_lost);
}

}  // namespace
}  // namespace oriel::simulation
