// Epochs in which the target takes part: fences, and post, start, complete and wait.
#include <algorithm>
#include <array>
#include <numeric>
#include <thread>

#include "../harness.hpp"

namespace oriel::test {
namespace {

class Fences : public WindowJob {};
FOR_EVERY_FLAVOUR(Fences);

class Exposures : public WindowJob {
 protected:
  const std::array<Rank, 1> origin{previous};
  const std::array<Rank, 1> target{next};
};
FOR_EVERY_FLAVOUR(Exposures);

TEST_P(Fences, CompleteEveryRanksOperationsOfEveryKind) {
  auto window = make_window(ranks + 1);
  auto epoch = window.fence();
  for (Word round = 1; round <= 5; ++round) {
    for (Rank rank = 0; rank < ranks; ++rank) {
      epoch[rank].put(me, round * 100 + me);
      epoch[rank].accumulate(ranks, 1, Reduction::sum);
    }
    epoch.fence();
    for (Rank rank = 0; rank < ranks; ++rank) EXPECT_EQ(window.local()[rank], round * 100 + rank);
    Word total = 0;
    epoch[next].get_async(ranks, std::span(&total, 1));
    epoch.fence();
    EXPECT_EQ(total, round * ranks);
  }
}

TEST_P(Fences, KeepAPutFromATargetThatHasNotReachedThem) {
  auto window = make_window(1);
  for (const Promise promises : {Promise::none, Promise::no_precede}) {
    if (me == ranks - 1) std::this_thread::sleep_for(briefly);
    window.local()[0] = 1;
    window.fence(promises)[next].put(0, 2);
    EXPECT_EQ(window.local()[0], 2U);
  }
}

// Where frames are dropped, about one put in five loses its last one.
TEST_P(Fences, WaitForTheLastByteOfALargePut) {
  auto window = make_window<std::uint8_t>(rendezvous_size);
  auto epoch = window.fence();
  for (Word round = 0; round < 30; ++round) {
    const Bytes data = pattern(rendezvous_size, round);
    epoch[next].put_async(0, data);
    epoch.fence();
    ASSERT_TRUE(same(window.local(), data));
    epoch.fence(Promise::no_precede | Promise::no_store);
  }
}

TEST_P(Fences, EndTheirEpochUnderNoSucceed) {
  auto window = make_window(1);
  auto epoch = window.fence(Promise::no_precede | Promise::no_store);
  const Target<Word> copy = epoch[next];
  copy.put(0, 7);
  epoch.fence(Promise::no_succeed | Promise::no_put);
  EXPECT_EQ(window.local()[0], 7U);
  EXPECT_ERROR(no_epoch, copy.put(0, 8));
  EXPECT_ERROR(no_epoch, epoch.fence());
  EXPECT_ERROR(no_epoch, window.fence(Promise::no_precede | Promise::no_succeed)[next].get(0));
  EXPECT_EQ(window.lock(next, Lock::shared).get(0), 7U);
}

TEST_P(Fences, ThatEndNothingAndBeginNothingWaitForNobody) {
  auto window = make_window(1);
  if (me != 0) wait_for(world, me - 1);
  EXPECT_NO_THROW((void)window.fence(Promise::no_precede | Promise::no_succeed));
  if (next != 0) notify(world, next);
}

TEST_P(Fences, RefuseASecondEpochAndAPromiseOfAnotherCall) {
  auto window = make_window(1);
  EXPECT_ERROR_NAMING(invalid_argument, "promises", window.fence(Promise::no_check));
  auto epoch = window.fence();
  EXPECT_ERROR(epoch_open, window.fence());
  EXPECT_ERROR(epoch_open, window.free());
  EXPECT_ERROR(invalid_argument, epoch.fence(Promise::no_check));
  epoch[next].put(0, 7);
  epoch.fence();
  EXPECT_EQ(window.local()[0], 7U);
}

TEST_P(Fences, DoNotMixWithTheGroupsOwnCollectives) {
  auto window = make_window(1);
  in_threads(2, [&](int thread) {
    for (Word round = 1; round <= 5; ++round) {
      if (thread == 0) {
        EXPECT_EQ(world.allreduce(round, Reduction::sum), round * ranks);
      } else {
        window.fence()[next].put(0, round);
        EXPECT_EQ(window.local()[0], round);
      }
    }
  });
}

TEST_P(Exposures, EachRoundReadsItsOwnValueEvenIfThePostIsLate) {
  auto window = make_window(1);
  (void)window.fence(Promise::no_succeed);
  for (Word round = 1; round <= 6; ++round) {
    Word seen = 0;
    auto access = window.start(target);
    if (round % ranks == static_cast<Word>(me)) std::this_thread::sleep_for(briefly);
    window.local()[0] = round;
    auto exposure = window.post(origin);
    access[next].get_async(0, std::span(&seen, 1));
    access.complete();
    exposure.wait();
    ASSERT_EQ(seen, round);
  }
}

TEST_P(Exposures, AWaitReturnsOnlyOnceEveryOriginsWritesAreIn) {
  auto window = make_window<std::uint8_t>(ranks * rendezvous_size);
  std::vector<Rank> everyone(ranks);
  std::iota(everyone.rbegin(), everyone.rend(), 0);
  const Bytes data = pattern(rendezvous_size, me);
  {
    const auto exposure = window.post(everyone, Promise::no_store);
    const auto access = window.start(everyone);
    for (const Rank rank : everyone) access[rank].put_async(me * data.size(), data);
  }
  for (const Rank rank : everyone) {
    EXPECT_TRUE(
        same(window.local().subspan(rank * data.size(), data.size()), pattern(data.size(), rank)));
  }
}

TEST_P(Exposures, ATestIsFalseUntilTheOriginCompletes) {
  auto window = make_window(1);
  auto exposure = window.post(origin);
  auto access = window.start(target);
  access[next].put(0, 7);
  access.flush();
  EXPECT_FALSE(exposure.test());
  EXPECT_FALSE(exposure.test(briefly));
  world.barrier();
  access.complete();
  while (!exposure.test()) std::this_thread::yield();
  EXPECT_EQ(window.local()[0], 7U);
  EXPECT_ERROR(no_epoch, exposure.test());
  EXPECT_ERROR(no_epoch, exposure.wait());
}

TEST_P(Exposures, NoOperationPrecedesThePost) {
  auto window = make_window(1);
  const Word seven = 7;
  auto access = window.start(target);
  EXPECT_EQ(access[next].try_put(0, std::span(&seven, 1)), Errc::would_block);
  world.barrier();
  EXPECT_EQ(window.local()[0], 0U);
  auto exposure = window.post(origin);
  access[next].put(0, seven);
  access.complete();
  exposure.wait();
  EXPECT_EQ(window.local()[0], seven);
}

TEST_P(Exposures, APostToATargetThatWasNeverTouchedOpensNoLaterEpoch) {
  auto window = make_window(1);
  {
    const auto exposure = window.post(origin);
    window.start(target).complete();
  }
  auto access = window.start(target);
  EXPECT_EQ(access[next].try_get_async(0, window.local()), Errc::would_block);
  world.barrier();
  const auto exposure = window.post(origin, Promise::no_put);
  access.complete();
}

TEST_P(Exposures, UnderNoCheckNeedNoSignalAndLeaveNoneBehind) {
  auto window = make_window(1);
  for (const Promise promises : {Promise::no_check, Promise::none, Promise::no_check}) {
    const Word before = window.local()[0];
    auto exposure = window.post(origin, promises);
    world.barrier();
    window.start(target, promises)[next].accumulate(0, 1, Reduction::sum);
    exposure.wait();
    EXPECT_EQ(window.local()[0], before + 1);
  }
}

TEST_P(Exposures, MayNameNobody) {
  auto window = make_window(1);
  auto access = window.start({});
  EXPECT_ERROR(no_epoch, access[next].put(0, 1));
  access.complete();
  EXPECT_TRUE(window.post({}).test());
}

TEST_P(Exposures, RefuseWrongRanksPromisesAndASecondEpoch) {
  auto window = make_window(1);
  EXPECT_ERROR_NAMING(invalid_rank, "4711", window.post(std::array{0, 4711}));
  EXPECT_ERROR(invalid_rank, window.start(std::array{any_source}));
  EXPECT_ERROR_NAMING(invalid_argument, "twice", window.start(std::array{0, 0}));
  EXPECT_ERROR(invalid_argument, window.start(target, Promise::no_store));
  EXPECT_ERROR(invalid_argument, window.post(origin, Promise::no_precede));
  auto exposure = window.post(origin);
  EXPECT_ERROR(epoch_open, window.free());
  auto access = window.start(target);
  EXPECT_ERROR(epoch_open, window.post(origin));
  EXPECT_ERROR(epoch_open, window.start(target));
  access[next].put(0, 7);
  access.complete();
  exposure.wait();
  EXPECT_EQ(window.local()[0], 7U);
}

}  // namespace
}  // namespace oriel::test
