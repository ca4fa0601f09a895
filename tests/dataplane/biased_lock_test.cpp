// The biased lock: who gets the bias, and that it excludes while the bias moves.
#include "dataplane/progress/biased_lock.hpp"

#include <gtest/gtest.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <future>
#include <latch>
#include <memory>
#include <set>
#include <thread>
#include <vector>

namespace oriel::dataplane {
namespace {

constexpr int ample_streak = 1000;

class Biased : public testing::Test {
 public:
  /// Locks and unlocks, and returns whether it did so as the bias owner.
  bool lock_once() {
    BiasedLock::Flag* flag = lock.lock();
    lock.unlock(flag);
    return flag != nullptr;
  }
  bool win_bias() {
    for (int count = 0; count < ample_streak; ++count) {
      if (lock_once()) return true;
    }
    return false;
  }

  BiasedLock lock;
  const bool can_bias =
      ::syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
};

TEST_F(Biased, GivesAStreakTheBiasUntilAnotherThreadLocks) {
  for (int round = 0; round < 3; ++round) {
    EXPECT_FALSE(lock_once());
    EXPECT_EQ(win_bias(), can_bias);
    std::thread([&] { EXPECT_FALSE(lock_once()); }).join();
  }
}

// Each has a stack of its own, since one that reused a stack would have the same thread pointer.
TEST_F(Biased, GivesANewThreadTheBiasHoweverManyHaveExited) {
  constexpr std::size_t thread_count = 100;
  constexpr std::size_t stack_size = std::size_t{2} << 20;
  void* stacks = ::mmap(nullptr, thread_count * stack_size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(stacks, MAP_FAILED);
  const auto work = [](void* test) {
    return static_cast<Biased*>(test)->win_bias() ? test : nullptr;
  };
  for (std::size_t index = 0; index < thread_count; ++index) {
    pthread_attr_t attributes;
    ::pthread_attr_init(&attributes);
    ::pthread_attr_setstack(&attributes, static_cast<std::byte*>(stacks) + index * stack_size,
                            stack_size);
    pthread_t thread{};
    ASSERT_EQ(::pthread_create(&thread, &attributes, work, static_cast<Biased*>(this)), 0);
    ::pthread_attr_destroy(&attributes);
    void* won = nullptr;
    ::pthread_join(thread, &won);
    ASSERT_EQ(won != nullptr, can_bias) << "thread " << index;
  }
  ::munmap(stacks, thread_count * stack_size);
}

TEST_F(Biased, NeverGivesAwayTheFlagOfALiveThread) {
  constexpr std::size_t thread_count = 50;
  std::multiset<const BiasedLock::Flag*> flags;
  std::latch may_end(1);
  std::vector<std::jthread> threads;
  for (std::size_t thread = 0; thread < thread_count; ++thread) {
    std::promise<void> tried;
    const std::future<void> outcome = tried.get_future();
    threads.emplace_back([&, tried = std::move(tried)]() mutable {
      win_bias();
      BiasedLock::Flag* flag = lock.lock();
      if (flag != nullptr) flags.insert(flag);
      lock.unlock(flag);
      tried.set_value();
      may_end.wait();
    });
    outcome.wait();
  }
  may_end.count_down();
  EXPECT_EQ(flags.empty(), !can_bias);
  for (const BiasedLock::Flag* flag : flags) EXPECT_EQ(flags.count(flag), 1U);
}

TEST_F(Biased, MayBeDestroyedBeforeItsBiasOwnerExits) {
  std::thread([&] {
    auto own = std::make_unique<BiasedLock>();
    for (int count = 0; count < ample_streak; ++count) own->unlock(own->lock());
    own.reset();
    EXPECT_EQ(win_bias(), can_bias);
  }).join();
  EXPECT_EQ(win_bias(), can_bias);
}

TEST_F(Biased, TellsItsHolderAloneThatItHoldsIt) {
  for (int way = 0; way < 2; ++way) {
    BiasedLock::Flag* flag = lock.lock();
    EXPECT_TRUE(lock.is_held_by_this_thread());
    std::thread([&] { EXPECT_FALSE(lock.is_held_by_this_thread()); }).join();
    lock.unlock(flag);
    EXPECT_FALSE(lock.is_held_by_this_thread());
    EXPECT_EQ(win_bias(), can_bias);
  }
}

TEST_F(Biased, NeverGivesTheBiasToAnUnbiasedLocker) {
  for (int count = 0; count < ample_streak; ++count) {
    lock.lock_unbiased();
    lock.unlock(nullptr);
    ASSERT_EQ(lock.try_lock_biased(), nullptr);
  }
}

TEST_F(Biased, MakesAnotherThreadWaitForTheBiasOwnerAndSaysSo) {
  ASSERT_EQ(win_bias(), can_bias);
  BiasedLock::Flag* flag = lock.lock();
  EXPECT_FALSE(lock.is_wanted());
  std::atomic<bool> entered = false;
  std::thread other([&] {
    lock.lock_unbiased();
    entered = true;
    lock.unlock(nullptr);
  });
  const auto pause = [] { std::this_thread::sleep_for(std::chrono::milliseconds(1)); };
  for (int pauses = 0; pauses < 30'000 && !lock.is_wanted() && !entered; ++pauses) pause();
  pause();  // time for the other thread to get in wrongly
  EXPECT_TRUE(lock.is_wanted());
  EXPECT_FALSE(entered);
  lock.unlock(flag);
  other.join();
  EXPECT_TRUE(entered);
  EXPECT_FALSE(lock.is_wanted());
}

TEST_F(Biased, ExcludesWhileTheBiasIsGrantedAndRevoked) {
  constexpr int thread_count = 4;
  constexpr int streaks = 100;
  int acquisitions = 0;
  int biases = 0;
  std::atomic<int> inside = 0;
  std::atomic<int> overlaps = 0;

  const auto work = [&] {
    bool was_biased = false;
    for (int count = 1; count <= streaks * ample_streak; ++count) {
      BiasedLock::Flag* flag = lock.lock();
      // Relaxed, so that the check lends the lock no ordering of its own.
      if (inside.fetch_add(1, std::memory_order_relaxed) != 0) ++overlaps;
      const int before = acquisitions;
      // Invites the others in while the lock is held, even on one core.
      if (count % ample_streak == ample_streak / 2) {
        std::this_thread::sleep_for(std::chrono::microseconds(20));
      }
      acquisitions = before + 1;
      biases += flag != nullptr && !was_biased;
      was_biased = flag != nullptr;
      inside.fetch_sub(1, std::memory_order_relaxed);
      lock.unlock(flag);
      // Pauses, so that another thread can have a streak.
      if (count % ample_streak == 0) std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  };
  std::vector<std::thread> threads(thread_count);
  for (std::thread& thread : threads) thread = std::thread(work);
  for (std::thread& thread : threads) thread.join();

  EXPECT_EQ(overlaps, 0);
  EXPECT_EQ(acquisitions, thread_count * streaks * ample_streak);
  EXPECT_EQ(biases > 1, can_bias) << biases << " biases were won";
}

}  // namespace
}  // namespace oriel::dataplane
