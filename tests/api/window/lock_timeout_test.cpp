// Calls that time out behind a held lock: what they leave in its queue, and in their buffers.
#include <optional>

#include "../harness.hpp"

namespace oriel::test {
namespace {

/// Each rank holds its own part exclusively, so its epoch on the next rank cannot begin until
/// `release`. The holder is another thread: a thread's own locks would order its later ones.
class BehindAHeldLock : public WindowJob {
 protected:
  static constexpr std::size_t length = 2 * mebibyte;

  void SetUp() override {
    window.emplace(make_window<std::uint8_t>(length));
    in_threads(1, [&](int) { held_.emplace(window->lock(me, Lock::exclusive)); });
    world.barrier();
  }
  void TearDown() override {
    held_.reset();
    window.reset();
    Job::TearDown();
  }

  void release() {
    world.barrier();
    EXPECT_TRUE(same(window->local(), Bytes(length))) << "written without the lock";
    held_->unlock();
  }
  /// Reads under a new lock, which is granted after all earlier ones have ended.
  Bytes read_next(std::size_t size) {
    Bytes bytes(size);
    window->lock(next, Lock::exclusive).get(0, bytes);
    return bytes;
  }

  std::optional<AnyWindow<std::uint8_t>> window;

 private:
  std::optional<Epoch<std::uint8_t>> held_;
};

/// A lock on oneself blocks, so these tests need a peer to lock.
class BehindAPeersLock : public BehindAHeldLock {
 protected:
  void SetUp() override {
    REQUIRE_RANKS(2);
    BehindAHeldLock::SetUp();
  }
};
FOR_EVERY_FLAVOUR(BehindAHeldLock);
FOR_BOTH_FLAVOURS(BehindAPeersLock);

TEST_P(BehindAHeldLock, LocksThatWaitForTheirGrantTimeOutAndLeaveNothingHeld) {
  EXPECT_ERROR(timed_out, window->lock(me, Lock::shared, briefly));
  EXPECT_ERROR(timed_out, window->lock(me, Lock::exclusive, Deadline::immediate()));
  EXPECT_ERROR(timed_out, window->lock_all(Acquire::in_rank_order, briefly));
  release();
  EXPECT_TRUE(same(read_next(1), Bytes(1)));
}

// Far more than may be left finishing at one part, so a `lock` would hang if they stayed.
TEST_P(BehindAPeersLock, LocksThatTimeOutCanBeRetriedWithoutEnd) {
  for (int attempt = 0; attempt < 150; ++attempt) {
    const Lock mode = attempt % 2 == 0 ? Lock::exclusive : Lock::shared;
    EXPECT_ERROR(timed_out, window->lock(next, mode).flush(Deadline::immediate()));
  }
  release();
  EXPECT_TRUE(same(read_next(1), Bytes(1)));
}

TEST_P(BehindAPeersLock, RetriesThatLeaveWritesBehindAreBoundedAndEveryWriteLands) {
  constexpr std::uint8_t most = 64;
  for (int attempt = 0; attempt < most; ++attempt) {
    auto epoch = window->lock(next, Lock::exclusive);
    epoch.accumulate(0, 1, Reduction::sum);
    EXPECT_ERROR(timed_out, epoch.unlock(Deadline::immediate()));
  }
  EXPECT_ERROR_NAMING(timed_out, "lock on", window->lock(next, Lock::exclusive, briefly));
  release();
  EXPECT_TRUE(same(read_next(1), Bytes{most}));
}

TEST_P(BehindAPeersLock, AThreadsSecondLockWaitsForItsFirst) {
  auto other = make_window(1);
  auto first = window->lock(next, Lock::exclusive);
  EXPECT_ERROR(timed_out, other.lock(next, Lock::exclusive, briefly));
  release();
  EXPECT_EQ(other.lock(next, Lock::exclusive).get(0), 0U);
}

TEST_P(BehindAPeersLock, ATimedOutFlushReturnsBuffersAndItsWritesStillLand) {
  Bytes data = pattern(3000, 1);
  auto epoch = window->lock(next, Lock::exclusive);
  epoch.put_async(0, data);
  EXPECT_ERROR(timed_out, epoch.flush(briefly));
  scribble(data);
  release();
  epoch.flush();
  epoch.get(0, data);
  EXPECT_TRUE(same(data, pattern(data.size(), 1)));
}

TEST_P(BehindAPeersLock, ALargeWriteThatTimedOutLandsWholeOrNotAtAll) {
  auto all = window->lock_all();
  {
    const Mapping pages(length);
    fill(pages.bytes(), 1);
    EXPECT_ERROR(timed_out, (all[next].put_async(0, pages.bytes(), briefly), all.flush(briefly)));
  }
  release();
  all.unlock();
  const Bytes landed = read_next(length);
  EXPECT_TRUE(landed == Bytes(length) || same(landed, pattern(length, 1)));
}

TEST_P(BehindAPeersLock, TimedOutReadsNeverTouchTheirBuffersAndFailLaterFlushes) {
  Bytes small(8);
  Bytes large(rendezvous_size);
  {
    auto epoch = window->lock(next, Lock::shared);
    epoch.get_async(0, small);
    EXPECT_ERROR(timed_out, epoch.get(0, large, briefly));
    scribble(small);
    scribble(large);
    release();
    EXPECT_THROW(epoch.flush(), Error);
    EXPECT_THROW(epoch.flush_local(), Error);
    EXPECT_THROW(epoch.unlock(), Error);
  }
  EXPECT_TRUE(same(read_next(8), Bytes(8)));
  EXPECT_TRUE(is_scribbled(small));
  EXPECT_TRUE(is_scribbled(large));
}

TEST_P(BehindAPeersLock, ATimedOutUnlockEndsTheEpochAndCompletesInTheBackground) {
  Bytes data = pattern(3000, 1);
  auto epoch = window->lock(next, Lock::exclusive);
  epoch.put_async(0, data);
  EXPECT_ERROR(timed_out, epoch.unlock(briefly));
  scribble(data);
  EXPECT_ERROR(no_epoch, epoch.flush());
  release();
  EXPECT_TRUE(same(read_next(data.size()), pattern(data.size(), 1)));
}

TEST_P(BehindAPeersLock, AnEpochLeftByAnExceptionDoesNotWaitYetItsWritesLand) {
  Bytes data = pattern(3000, 1);
  Bytes unread(8);
  try {
    auto epoch = window->lock(next, Lock::exclusive);
    epoch.put_async(0, data);
    epoch.get_async(data.size(), unread);
    throw Unwind();
  } catch (const Unwind&) {
    scribble(data);
    scribble(unread);
  }
  release();
  EXPECT_TRUE(same(read_next(data.size()), pattern(data.size(), 1)));
  EXPECT_TRUE(is_scribbled(unread));
}

TEST_P(BehindAPeersLock, TryFormsReportBackPressureAndThenDoNothing) {
  // Far more than any bounded queue holds.
  constexpr std::size_t most = 50'000;
  const Bytes ones(eager_limit, 1);
  auto epoch = window->lock(next, Lock::exclusive);
  std::size_t accepted = 0;
  while (accepted < most && !epoch.try_accumulate(0, ones, Reduction::sum)) ++accepted;
  ASSERT_LT(accepted, most);
  EXPECT_EQ(epoch.try_flush(), Errc::would_block);
  release();
  EXPECT_EQ(retry([&] { return epoch.try_accumulate(0, ones, Reduction::sum); }), no_error);
  epoch.unlock();
  EXPECT_TRUE(
      same(read_next(ones.size()), Bytes(ones.size(), static_cast<std::uint8_t>(accepted + 1))));
}

}  // namespace
}  // namespace oriel::test
