// `lock_all` epochs that take their locks on first use neither starve a writer nor deadlock.
#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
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

}  // namespace
}  // namespace oriel::simulation
