// What becomes of a request for a lock whose epoch ends before the grant.
#include <gtest/gtest.h>

#include "tests/rma/epochs.hpp"

namespace oriel::simulation {
namespace {

using namespace std::chrono_literals;
using rma::LockKind;

/// Rank 2 holds rank 1's part, and rank 0 keeps trying for it.
struct Retries {
  static constexpr std::size_t size = 300'000;

  explicit Retries(drivers::Faults faults = {})
      : network({.ranks = 3, .window_bytes = size, .faults = faults}) {
    EXPECT_EQ(network.flush(holder), success);
    network.connect();
  }

  /// Asks, issues what `number` picks of nothing, a flush and reads, and gives up after `wait`.
  void attempt(int number, Duration wait) {
    origin.begin(number % 3 == 0 ? LockKind::shared : LockKind::exclusive);
    ASSERT_TRUE(network.run_until([&] { return origin.ask(1); }));
    if (number % 4 != 0) {
      const std::size_t bytes = number % 4 == 1 ? 8 : size;
      ASSERT_EQ(origin.access(1).start(get(std::span(buffer).first(bytes)), 0), success);
    }
    if (number % 4 != 3) origin.access(1).flush();
    network.run_for(wait);
    origin.abandon();
  }
  /// False if the lock could not even be asked for.
  bool attempt_to_count() {
    origin.begin(LockKind::exclusive);
    const bool is_asked = origin.ask(1);
    std::uint64_t before = 0;
    if (is_asked) {
      EXPECT_EQ(network.start(origin.access(1), increment(before), 0), success);
    }
    origin.abandon();
    network.step();
    return is_asked;
  }
  [[nodiscard]] bool finish() {
    return network.run_until(
        [&] { return !network[0].endpoint().origin_side.is_finishing(&window); });
  }
  std::size_t waiters() { return network[1].region.lock.waiter_count(); }
  std::size_t targets_bytes() { return network[1].endpoint().target_side.footprint(0); }
  Errc lock_once_more(Rank from) {
    return network.unlock(network.lock(from, 1, LockKind::exclusive));
  }

  Network network;
  rma::Window window = window_of(network, 3);
  rma::OriginEpoch& holder = network.lock(2, 1, LockKind::exclusive);
  Origin origin{network, 0, window};
  Data buffer = Data(size);
};

TEST(Cancelling, RetriesLeaveTheQueueAndTakeNoMemory) {
  Retries retries;
  std::size_t when_warm = 0;
  for (int number = 0; number < 2000; ++number) {
    retries.attempt(number, 20us);
    ASSERT_LE(retries.waiters(), 1U);
    if (number == 100) when_warm = retries.targets_bytes();
  }
  ASSERT_TRUE(retries.finish());
  EXPECT_EQ(retries.waiters(), 0U);
  EXPECT_EQ(retries.targets_bytes(), when_warm);
  EXPECT_EQ(retries.network.unlock(retries.holder), success);
  EXPECT_EQ(retries.lock_once_more(0), success);
}

TEST(Cancelling, ThatCrossesTheGrantLeavesTheLockFreeAndSparesTheNextRequest) {
  for (int number = 0; number < 48; ++number) {
    SCOPED_TRACE(number);
    const double share = number % 2 == 0 ? 0 : 0.1;
    Retries retries({.drop = share, .reorder = share, .seed = static_cast<std::uint64_t>(number)});
    retries.holder.unlock();
    retries.attempt(number / 2, number / 8 * 3us);
    EXPECT_EQ(retries.lock_once_more(0), success);
    ASSERT_TRUE(retries.finish());
    EXPECT_EQ(retries.lock_once_more(0), success);
    EXPECT_EQ(retries.network[1].region.lock.any(), nullptr);
  }
}

// A dataplane serves some of its client's windows, and picks the runs that are for those.
TEST(Cancelling, InOneRunWithTheSlotsNextRequestDoesNotHideThatFromADataplane) {
  Network network;
  const std::uint64_t served = network[1].region.key;
  const auto is_taken = [&](std::uint64_t cancelled_key, std::uint64_t locked_key) {
    Data run(2 * (sizeof(transport::RecordHeader) + sizeof(rma::Le64)));
    std::byte* at = run.data();
    for (const auto& [record, key] : {std::pair(rma::RequestRecord::cancel, cancelled_key),
                                      std::pair(rma::RequestRecord::lock, locked_key)}) {
      at = transport::write(transport::write_header(at, record, sizeof(rma::Le64)), rma::Le64(key));
    }
    return network[1].endpoint().target_side.takes(0, 0, run);
  };
  EXPECT_TRUE(is_taken(served + 1, served));
  EXPECT_FALSE(is_taken(served, served + 1));
}

TEST(Cancelling, SparesAcceptedWritesAndHoldsBackNewEpochsInstead) {
  Retries retries;
  int accepted = 0;
  for (int number = 0; number < 500; ++number) accepted += retries.attempt_to_count() ? 1 : 0;
  EXPECT_EQ(accepted, rma::max_finishing_epochs);
  EXPECT_EQ(retries.waiters(), accepted);
  EXPECT_EQ(retries.network.unlock(retries.holder), success);
  ASSERT_TRUE(retries.finish());
  EXPECT_EQ(word_at(retries.network[1].window, 0), accepted);
  EXPECT_TRUE(retries.attempt_to_count());
}

TEST(Cancelling, AtATargetThatDoesNotAnswerIsBoundedToo) {
  Retries retries;
  retries.network[1].is_away = true;
  int asked = 0;
  for (int number = 0; number < 500; ++number) {
    retries.origin.begin(LockKind::exclusive);
    asked += retries.origin.ask(1) ? 1 : 0;
    retries.origin.abandon();
    retries.network.step();
  }
  EXPECT_EQ(asked, rma::max_finishing_epochs);
  retries.network[1].is_away = false;
  ASSERT_TRUE(retries.finish());
  EXPECT_EQ(retries.waiters(), 0U);
}

TEST(Cancelling, ByAnOriginThatThenDiesLeavesThePartWhole) {
  for (const Duration lives_on : {0us, 3us, 7us, 20us}) {
    Retries retries;
    ASSERT_TRUE(retries.attempt_to_count());
    retries.attempt(1, 20us);
    retries.network.run_for(lives_on);
    retries.network.restart(0);
    retries.network.connect();
    EXPECT_EQ(retries.waiters(), 0U);
    EXPECT_EQ(retries.network.unlock(retries.holder), success);
    EXPECT_EQ(retries.lock_once_more(2), success);
    EXPECT_EQ(word_at(retries.network[1].window, 0), 0U);
  }
}

}  // namespace
}  // namespace oriel::simulation
