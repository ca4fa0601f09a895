// `lock_all` epochs that take their locks on first use neither starve a writer nor deadlock.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <deque>
#include <limits>
#include <numeric>
#include <random>

#include "tests/rma/epochs.hpp"

namespace oriel::simulation {
namespace {

using namespace std::chrono_literals;
using rma::LockKind;

/// A thread that repeats one epoch: it takes `parts` in turn, and keeps them for `stay`.
class Looper {
 public:
  Looper(Network& network, Rank rank, int ranks, LockKind kind, std::vector<Rank> parts,
         Duration stay)
      : network_(network),
        window_(window_of(network, ranks)),
        origin_(network, rank, window_),
        kind_(kind),
        parts_(std::move(parts)),
        stay_(stay) {
    origin_.begin(kind_);
  }

  /// Returns whether it has all its locks, and has stayed long enough.
  bool advance() {
    if (!std::ranges::all_of(parts_, [&](Rank part) { return origin_.hold(part); })) return false;
    if (!leaves_at_) leaves_at_ = network_.now() + stay_;
    return network_.now() >= *leaves_at_;
  }
  void repeat() {
    origin_.abandon();
    origin_.begin(kind_);
    leaves_at_.reset();
    ++epochs;
  }

  int epochs = 0;

 private:
  Network& network_;
  rma::Window window_;
  Origin origin_;
  LockKind kind_;
  std::vector<Rank> parts_;
  Duration stay_;
  std::optional<Time> leaves_at_;
};

using Loopers = std::deque<Looper>;

void advance_each(Loopers& loopers) {
  for (Looper& looper : loopers) {
    if (looper.advance()) looper.repeat();
  }
}

bool have_all_done(const Loopers& loopers, int epochs) {
  return std::ranges::all_of(loopers, [=](const Looper& one) { return one.epochs >= epochs; });
}

/// Ranks 1 to 3 each take their own part and then rank 0's, at intervals that always overlap.
Loopers overlapping_readers(Network& network, Duration stay) {
  Loopers readers;
  for (Rank rank = 1; rank <= 3; ++rank) {
    readers.emplace_back(network, rank, 4, LockKind::overtaking, std::vector{rank, 0}, stay);
    const Time next_starts = network.now() + stay / 3;
    EXPECT_TRUE(network.run_until([&] {
      advance_each(readers);
      return network.now() >= next_starts;
    }));
  }
  return readers;
}

TEST(LockAll, LetsAWriterInOnceEachReaderHasPassedItOnce) {
  Network network({.ranks = 4});
  Loopers readers = overlapping_readers(network, 900us);
  const rma::OriginEpoch& writer = network.lock(0, 0, LockKind::exclusive);
  ASSERT_TRUE(network.run_until([&] {
    advance_each(readers);
    return writer.granted() == success || readers.front().epochs > 2;
  }));
  EXPECT_EQ(writer.granted(), success);
}

TEST(LockAll, LetsAWriterInEvenIfEpochsOutlastTheFirstBackOffs) {
  Network network({.ranks = 4});
  Loopers readers = overlapping_readers(network, 4 * rma::ReaderBackoff::first_limit);
  const rma::OriginEpoch& writer = network.lock(0, 0, LockKind::exclusive);
  ASSERT_TRUE(network.run_until([&] {
    advance_each(readers);
    return writer.granted() == success || readers.front().epochs > 20;
  }));
  EXPECT_EQ(writer.granted(), success);
}

TEST(LockAll, GoesOnWhileAWriterWaitsForAHolderThatWaitsForIt) {
  Network network({.ranks = 4});
  rma::OriginEpoch& holder = network.lock(0, 0);
  ASSERT_EQ(network.flush(holder), success);
  rma::OriginEpoch& writer = network.lock(0, 0, LockKind::exclusive);
  Loopers readers = overlapping_readers(network, 300us);
  ASSERT_TRUE(network.run_until([&] {
    advance_each(readers);
    return have_all_done(readers, 50);
  }));
  EXPECT_EQ(writer.granted(), Errc::would_block);
  holder.unlock();
  EXPECT_TRUE(network.run_until([&] {
    advance_each(readers);
    return writer.granted() == success;
  }));
}

/// Keeps each reader in its epoch until all have their locks. They then leave far enough apart for
/// one to be back before the last has gone.
class Barrier {
 public:
  explicit Barrier(Loopers& readers) : readers_(readers), left_(readers.size()) {}

  void advance() {
    const auto arrived = std::ranges::count_if(readers_, &Looper::advance);
    if (left_ == readers_.size() && arrived == std::ssize(readers_)) left_ = 0;
    if (left_ != readers_.size() && ++steps_ % 20 == 0) readers_[left_++].repeat();
  }

 private:
  Loopers& readers_;
  std::size_t left_;
  unsigned steps_ = 0;
};

// A rank that backs off keeps the others at the barrier, where they hold what the writer waits for.
TEST(LockAll, EpochsWithABarrierInsideNeitherDeadlockWithAWriterNorStarveIt) {
  for (int delay = 0; delay < 80; delay += 10) {
    SCOPED_TRACE(delay);
    Network network({.ranks = 4});
    Loopers readers = overlapping_readers(network, 0us);
    Barrier barrier(readers);
    for (int step = 0; step < 200 + delay; ++step) barrier.advance(), network.step();
    Loopers writers;
    writers.emplace_back(network, 0, 4, LockKind::exclusive, std::vector{0}, 50us);
    const int before = readers.front().epochs;
    ASSERT_TRUE(network.run_until([&] {
      advance_each(writers);
      barrier.advance();
      return have_all_done(writers, 1);
    }));
    EXPECT_LE(readers.front().epochs, before + 3);
  }
}

TEST(LockAll, EpochsWithABarrierInsideKeepGoingWhileAWriterCannotGetIn) {
  Network network({.ranks = 4});
  rma::OriginEpoch& holder = network.lock(0, 0);
  ASSERT_EQ(network.flush(holder), success);
  Loopers readers = overlapping_readers(network, 0us);
  Barrier barrier(readers);
  for (int step = 0; step < 230; ++step) barrier.advance(), network.step();
  const rma::OriginEpoch& writer = network.lock(0, 0, LockKind::exclusive);
  ASSERT_TRUE(network.run_until([&] {
    barrier.advance();
    return have_all_done(readers, 100);
  }));
  holder.unlock();
  EXPECT_TRUE(network.run_until([&] {
    barrier.advance();
    return writer.granted() == success;
  }));
}

TEST(LockAll, InAnyOrderAmongWritersAtEveryRankLetsEveryoneFinish) {
  constexpr int ranks = 4;
  for (unsigned seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Network network({.ranks = ranks, .jitter = 10us});
    Loopers loopers;
    for (Rank rank = 0; rank < ranks; ++rank) {
      std::vector<Rank> parts(ranks);
      std::iota(parts.begin(), parts.end(), 0);
      std::ranges::shuffle(parts, random);
      parts.resize(2 + random() % (ranks - 1));
      loopers.emplace_back(network, rank, ranks, LockKind::overtaking, parts, random() % 300 * 1us);
      loopers.emplace_back(network, random() % ranks, ranks, LockKind::exclusive, std::vector{rank},
                           random() % 50 * 1us);
    }
    EXPECT_TRUE(network.run_until([&] {
      advance_each(loopers);
      return have_all_done(loopers, 8) || loopers.front().epochs > 200;
    }));
    EXPECT_TRUE(have_all_done(loopers, 8));
  }
}

/// A thread that nests epochs on two windows. In each outer epoch it takes its own part and then
/// `outer_part`, and runs `inner_epochs` that take its own part and then `inner_part`. The parts at
/// ranks 0 and 1 stand for different windows' locks.
class NestingLooper {
 public:
  NestingLooper(Network& network, Rank rank, Rank outer_part, int inner_epochs, Duration stay)
      : network_(network),
        windows_{window_of(network, ranks), window_of(network, ranks)},
        outer_(network, rank, windows_[0]),
        inner_(network, rank, windows_[1], &outer_),
        rank_(rank),
        outer_part_(outer_part),
        inner_epochs_(inner_epochs),
        stay_(stay) {
    outer_.begin(LockKind::overtaking);
    inner_.begin(LockKind::overtaking);
  }

  void advance() {
    if (!outer_.hold(rank_) || !outer_.hold(outer_part_) || !inner_.hold(rank_) ||
        !inner_.hold(1 - outer_part_)) {
      return;
    }
    if (!leaves_at_) leaves_at_ = network_.now() + stay_;
    if (network_.now() < *leaves_at_) return;
    leaves_at_.reset();
    inner_.abandon();
    inner_.begin(LockKind::overtaking);
    if (++epochs % inner_epochs_ != 0) return;
    outer_.abandon();
    outer_.begin(LockKind::overtaking);
  }

  static constexpr int ranks = 6;
  int epochs = 0;

 private:
  Network& network_;
  std::array<rma::Window, 2> windows_;
  Origin outer_;
  Origin inner_;
  Rank rank_;
  Rank outer_part_;
  int inner_epochs_;
  Duration stay_;
  std::optional<Time> leaves_at_;
};

class NestedLockAll : public ::testing::Test {
 protected:
  /// Starts a reader at each rank from 2 up, at intervals that overlap.
  void start_readers(std::array<Rank, 4> outer_parts, int inner_epochs, Duration stay) {
    for (Rank rank = 2; rank < NestingLooper::ranks; ++rank) {
      readers.emplace_back(network, rank, outer_parts.at(rank - 2), inner_epochs, stay);
      run(stay * 5 / 4);
    }
  }
  /// Returns whether `writer` has its lock within `limit`.
  bool run(Duration limit, const rma::OriginEpoch* writer = nullptr) {
    for (const Time end = network.now() + limit; network.now() < end; network.step()) {
      if (writer != nullptr && writer->granted() == success) return true;
      for (NestingLooper& reader : readers) reader.advance();
    }
    return false;
  }
  rma::OriginEpoch& write(Rank part) { return network.lock(part, part, LockKind::exclusive); }

  Network network{{.ranks = NestingLooper::ranks, .step = 1ms}};
  std::deque<NestingLooper> readers;
};

TEST_F(NestedLockAll, InOppositeOrdersLetsInTheWritersOfBothWindowsAndGoesOn) {
  start_readers({0, 1, 0, 1}, 2, 8ms);
  for (int round = 0; round < 5; ++round) {
    std::array writers{&write(0), &write(1)};
    const int before = readers.front().epochs;
    for (int step = 0; step < 2000 && (writers[0] != nullptr || writers[1] != nullptr); ++step) {
      run(1ms);
      for (rma::OriginEpoch*& writer : writers) {
        if (writer != nullptr && writer->granted() == success)
          std::exchange(writer, nullptr)->unlock();
      }
    }
    ASSERT_EQ(writers, (std::array<rma::OriginEpoch*, 2>{})) << "in round " << round;
    run(100ms);
    EXPECT_GT(readers.front().epochs, before);
  }
}

// The inner window's writer waits for another holder, so its back-offs grow. They must not lengthen
// the outer epochs, for which the other writer waits.
TEST_F(NestedLockAll, LetsTheOuterWindowsWriterInWhileTheInnerOnesCannotGetIn) {
  ASSERT_EQ(network.flush(network.lock(1, 1)), success);
  start_readers({0, 0, 0, 0}, 8, 4ms);
  const rma::OriginEpoch& blocked = write(1);
  run(5200ms);
  EXPECT_TRUE(run(600ms, &write(0)));
  EXPECT_EQ(blocked.granted(), Errc::would_block);
}

TEST_F(NestedLockAll, LetsTheInnerWindowsWriterInEvenIfItsEpochsOutlastTheFirstBackOffs) {
  start_readers({0, 0, 0, 0}, 1, 4 * rma::ReaderBackoff::first_limit);
  EXPECT_TRUE(run(3s, &write(1)));
}

TEST_F(NestedLockAll, LetsTheInnerWindowsWriterInEvenIfTheOuterEpochsNeverEnd) {
  start_readers({0, 0, 0, 0}, std::numeric_limits<int>::max(), 4 * rma::ReaderBackoff::first_limit);
  EXPECT_TRUE(run(3s, &write(1)));
}

TEST_F(NestedLockAll, DoesNotPauseForAWriterThatWasServedLongAgo) {
  const std::array windows{window_of(network, 3), window_of(network, 3)};
  Origin outer(network, 2, windows[0]);
  Origin inner(network, 2, windows[1], &outer);
  const auto time_nested_epochs = [&] {
    const Time start = network.now();
    outer.begin(LockKind::overtaking);
    inner.begin(LockKind::overtaking);
    EXPECT_TRUE(network.run_until([&] { return outer.hold(2) && inner.hold(2) && inner.hold(1); }));
    inner.abandon();
    outer.abandon();
    return network.now() - start;
  };
  rma::OriginEpoch& holder = network.lock(1, 1);
  ASSERT_EQ(network.flush(holder), success);
  rma::OriginEpoch& writer = write(1);
  constexpr Duration long_pause = 10 * rma::ReaderBackoff::first_limit;
  for (int epochs = 0; time_nested_epochs() < long_pause; ++epochs) ASSERT_LT(epochs, 2000);

  holder.unlock();
  writer.unlock();
  run(2s);
  EXPECT_LT(time_nested_epochs(), long_pause / 2);
}

}  // namespace
}  // namespace oriel::simulation
