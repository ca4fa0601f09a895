// Two wires to one peer.
#include <gtest/gtest.h>

#include "tests/simulation/network.hpp"

namespace oriel::simulation {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t bulk_size = std::size_t{2} << 20;

/// Rank 0 writes to rank 1 over 10 Gbit/s rails.
class Railway {
 public:
  explicit Railway(int rails = 2)
      : network({.window_bytes = bulk_size + 8, .links = Links{}, .rails = rails}) {
    network.hook = [this](const Frame& frame) {
      if (is_cut(frame)) return Fate::drop;
      if (frame.has_data()) bytes_on.at(frame.rail) += frame.bytes.size();
      return Fate::deliver;
    };
  }

  /// A large put between two increments, with `midway` called while it is on the wire. Returns how
  /// long that took.
  Duration transfer(const std::function<void()>& midway = [] {}) {
    const Data data = pattern(bulk_size, ++transfers_);
    const Time start = network.now();
    std::uint64_t ticket = 0;
    bytes_on = {};
    rma::OriginEpoch& access = network.lock(0, 1);
    EXPECT_EQ(network.start(access, increment(ticket), bulk_size), success);
    EXPECT_EQ(network.start(access, put(data), 0), success);
    network.run_for(300us);
    midway();
    EXPECT_EQ(network.start(access, increment(ticket), bulk_size), success);
    EXPECT_EQ(network.unlock(access), success);
    EXPECT_TRUE(std::equal(data.begin(), data.end(), network[1].window.begin()));
    EXPECT_EQ(word_at(network[1].window, bulk_size), 2 * transfers_);
    return network.now() - start;
  }
  [[nodiscard]] bool used_both() const { return std::ranges::min(bytes_on) > bulk_size / 3; }

  Network network;
  std::function<bool(const Frame&)> is_cut = [](const Frame& /*frame*/) { return false; };
  std::array<std::size_t, 2> bytes_on{};

 private:
  std::uint64_t transfers_ = 0;
};

TEST(Rails, ALargeTransferUsesBothAndResendsNothing) {
  Railway one(1);
  Railway two;
  one.transfer();
  two.transfer();
  const auto gain = one.transfer() / 1.0us / (two.transfer() / 1us);
  std::cout << gain << " times as fast\n";
  EXPECT_GT(gain, 1.7);
  EXPECT_TRUE(two.used_both());
  EXPECT_EQ(two.network[0].counters.frames_resent, 0U);
}

TEST(Rails, OneThatFallsSilentIsLeftWithin50MillisecondsAndUsedAgainWhenItReturns) {
  for (const transport::Rail dead : {transport::Rail{0}, transport::Rail{1}}) {
    for (const Rank mute : {0, 1, any_source}) {
      SCOPED_TRACE(testing::Message() << "rail " << int{dead} << ", from rank " << mute);
      Railway railway;
      railway.transfer();
      Time cut_at;
      Time last_use;
      const Duration taken = railway.transfer([&] {
        cut_at = railway.network.now();
        railway.is_cut = [&](const Frame& frame) {
          if (frame.rail == dead && frame.from == 0 && frame.has_data()) {
            last_use = railway.network.now();
          }
          return frame.rail == dead && (mute == any_source || frame.from == mute);
        };
      });
      while (railway.network.now() < cut_at + 60ms) railway.transfer();
      std::cout << "done in " << taken / 1.0ms << " ms; last used after "
                << (last_use - cut_at) / 1.0ms << " ms\n";
      EXPECT_LT(taken, 50ms);
      EXPECT_LT(last_use - cut_at, 50ms);

      railway.is_cut = [](const Frame& /*frame*/) { return false; };
      railway.network.run_for(5ms);
      railway.transfer();
      EXPECT_TRUE(railway.used_both());
    }
  }
}

TEST(Rails, EitherAloneServesFromTheStart) {
  for (const transport::Rail dead : {transport::Rail{0}, transport::Rail{1}}) {
    Railway railway;
    railway.is_cut = [dead](const Frame& frame) { return frame.rail == dead; };
    EXPECT_LT(railway.transfer(), 50ms);
  }
}

TEST(Rails, TheOneThatWasLeftTakesOverIfItReturnsFirst) {
  Railway railway;
  railway.is_cut = [](const Frame& frame) { return frame.rail == 1; };
  while (railway.network.now().time_since_epoch() < 1050ms) railway.transfer();
  railway.transfer([&] {
    railway.is_cut = [](const Frame& /*frame*/) { return true; };
    railway.network.run_for(200ms);
    railway.is_cut = [](const Frame& frame) { return frame.rail == 0; };
  });
}

TEST(Rails, NeitherIsBlamedForAPeerThatWasAway) {
  Railway railway;
  railway.transfer([&] {
    railway.network[1].is_away = true;
    railway.network.run_for(42ms);
    railway.network[1].is_away = false;
  });
  EXPECT_TRUE(railway.used_both());
}

TEST(Rails, IdleOnesCarryNothing) {
  Railway railway;
  railway.transfer();
  railway.network.run_for(60ms);
  const std::uint64_t sent = railway.network[0].counters.frames_sent;
  railway.network.run_for(60ms);
  EXPECT_EQ(railway.network[0].counters.frames_sent, sent);
}

}  // namespace
}  // namespace oriel::simulation
