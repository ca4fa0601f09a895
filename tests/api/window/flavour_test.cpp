// What only dynamic windows and only shared windows can do.
#include <algorithm>
#include <array>
#include <limits>

#include "../harness.hpp"

namespace oriel::test {
namespace {

class DynamicWindows : public Job {
 protected:
  std::array<Word, 8> memory{};
  Window<Word> window = Window<Word>::create_dynamic(world);
};
class SharedWindows : public Job {};

TEST_F(DynamicWindows, ReachEachOfAHundredThousandRegions) {
  constexpr Word count = 100'000;
  constexpr Word spacing = Word{1} << 40;
  std::vector<Word> regions(count);
  for (Word i = 0; i < count; ++i) window.attach(i * spacing, {&regions[count - 1 - i], 1});
  world.barrier();
  auto epoch = window.lock(next, Lock::exclusive);
  for (Word i = 0; i < count; i += 97) epoch.put(i * spacing, i);
  epoch.unlock();
  window.free();
  for (Word i = 0; i < count; ++i) ASSERT_EQ(regions[count - 1 - i], i % 97 == 0 ? i : 0);
}

TEST_F(DynamicWindows, RefuseRegionsThatOverlapInIndicesOrInMemory) {
  const std::span all(memory);
  window.attach(10, all.subspan(2, 2));
  EXPECT_ERROR(already_attached, window.attach(11, all.last(1)));
  EXPECT_ERROR(already_attached, window.attach(9, all.last(4)));
  EXPECT_ERROR(already_attached, window.attach(100, all.first(3)));
  EXPECT_ERROR(invalid_argument, window.attach(100, {}));
  EXPECT_ERROR(out_of_range, window.attach(std::numeric_limits<std::size_t>::max(), all.last(1)));
  EXPECT_ERROR(not_attached, window.detach(11));
  window.attach(12, all.first(2));
  auto epoch = window.lock(me, Lock::exclusive);
  epoch.put(11, 1);
  epoch.put(12, 2);
  epoch.unlock();
  EXPECT_EQ(memory, (std::array<Word, 8>{2, 0, 0, 1}));
}

TEST_F(DynamicWindows, SkipAnAccessThatNoRegionHoldsAndSaySoAtTheNextCompletion) {
  window.attach(0, std::span(memory).last(4));
  window.attach(4, std::span(memory).first(4));
  world.barrier();
  const std::vector<Word> ones(zero_copy_size / sizeof(Word), 1);
  std::vector<Word> results = ones;
  auto epoch = window.lock(next, Lock::exclusive);
  // The first two lie across both regions, and the last begins inside one.
  for (const std::size_t count : {std::size_t{2}, std::size_t{5}, ones.size()}) {
    SCOPED_TRACE(count);
    epoch.put_async(3, {ones.data(), count});
    epoch.accumulate(0, 1, Reduction::sum);
    EXPECT_ERROR_NAMING(not_attached, "rank", epoch.flush());
    epoch.flush();
    epoch.accumulate_async(3, {ones.data(), count}, Reduction::sum);
    EXPECT_ERROR(not_attached, epoch.flush());
    epoch.get_async(3, {results.data(), count});
    EXPECT_ERROR(not_attached, epoch.flush_local());
    EXPECT_ERROR(not_attached, epoch.get(3, {results.data(), count}));
    EXPECT_ERROR(not_attached, epoch.get_request(3, {results.data(), count}).wait());
  }
  EXPECT_ERROR(not_attached, epoch.fetch_add(8, 1));
  EXPECT_ERROR(not_attached, epoch.compare_swap(8, 0, 1));
  EXPECT_ERROR(not_attached, epoch.put_notify(8, {ones.data(), 1}, 1));
  epoch.put(8, 1);
  EXPECT_ERROR(not_attached, epoch.unlock());
  world.barrier();
  EXPECT_EQ(results, ones);
  EXPECT_EQ(memory, (std::array<Word, 8>{0, 0, 0, 0, 3}));
}

TEST_F(DynamicWindows, TakeAnAccessAcrossRegionsThatAdjoinUnlessADeviceMakesIt) {
  for (std::size_t at = 0; at < 6; at += 2) window.attach(at, std::span(memory).subspan(at, 2));
  world.barrier();
  const std::array<Word, 6> ones{1, 1, 1, 1, 1, 1};
  const bool is_taken = window.path(next) != Path::hardware;
  auto epoch = window.lock(next, Lock::exclusive);
  epoch.put(1, std::span(ones));
  EXPECT_ERROR(not_attached, epoch.flush());
  epoch.put(1, std::span(ones).first(4));
  EXPECT_EQ(!fails_with(Errc::not_attached, "", [&] { epoch.unlock(); }), is_taken);
  world.barrier();
  EXPECT_EQ(memory, (is_taken ? std::array<Word, 8>{0, 1, 1, 1, 1} : std::array<Word, 8>{}));
}

TEST_F(DynamicWindows, TakeThePutsBeforeOneThatRunsOffARegion) {
  window.attach(0, memory);
  world.barrier();
  auto epoch = window.lock(next, Lock::exclusive);
  for (std::size_t at = 0; at <= memory.size(); ++at) epoch.put(at, 1);
  EXPECT_ERROR(not_attached, epoch.unlock());
  world.barrier();
  EXPECT_EQ(memory, (std::array<Word, 8>{1, 1, 1, 1, 1, 1, 1, 1}));
}

TEST_F(DynamicWindows, RefuseTheVeryAccessThatTheyTookBeforeADetach) {
  window.attach(0, memory);
  world.barrier();
  window.lock(next, Lock::exclusive).put(0, 1);
  world.barrier();
  window.detach(0);
  world.barrier();
  auto epoch = window.lock(next, Lock::exclusive);
  epoch.put(0, 2);
  EXPECT_ERROR(not_attached, epoch.unlock());
  world.barrier();
  EXPECT_EQ(memory[0], 1U);
}

TEST_F(DynamicWindows, ReportASkippedAccessAtAFenceOrACompleteAndStayInStep) {
  window.attach(0, memory);
  auto epoch = window.fence();
  epoch[next].put(memory.size(), 1);
  EXPECT_ERROR(not_attached, epoch.fence());
  epoch[next].put(0, 7);
  epoch.fence(Promise::no_succeed);

  auto exposure = window.post(std::array{previous});
  auto access = window.start(std::array{next});
  access[next].put(memory.size(), 1);
  access[next].put(1, 8);
  EXPECT_ERROR(not_attached, access.complete());
  exposure.wait();
  EXPECT_EQ(memory, (std::array<Word, 8>{7, 8}));
}

TEST_F(DynamicWindows, NeitherPutNorNotifyAfterAnEarlierAccessWasSkipped) {
  window.attach(0, memory);
  world.barrier();
  const std::array<Word, 1> seven{7};
  auto epoch = window.lock(next, Lock::exclusive);
  epoch.put(memory.size(), 1);
  EXPECT_ERROR(not_attached, epoch.put_notify(0, seven, 1));
  epoch.put_notify(1, seven, 2);
  epoch.unlock();
  EXPECT_EQ(window.wait_notification(any_source, any_tag).tag, 2U);
  EXPECT_EQ(memory, (std::array<Word, 8>{0, 7}));
}

TEST_F(DynamicWindows, LetAFenceThatReportsADestructorsFailureBeRepeated) {
  window.attach(0, memory);
  world.barrier();
  if (me == 0) {
    window.lock(next, Lock::shared).put(memory.size(), 1);
    EXPECT_ERROR(not_attached, window.fence());
  }
  window.fence()[next].put(0, 7);
  EXPECT_EQ(memory[0], 7U);
}

TEST_F(DynamicWindows, NeverTouchDetachedMemoryAndServeWhatTakesItsPlace) {
  auto epoch = window.lock(next, Lock::shared);
  {
    const Mapping pages(sizeof(Word));
    window.attach(0, {reinterpret_cast<Word*>(pages.bytes().data()), 1});
    world.barrier();
    EXPECT_EQ(epoch.fetch_add(0, 1), 0U);
    world.barrier();
    window.detach(0);
  }
  world.barrier();
  EXPECT_ERROR(not_attached, epoch.get(0));
  world.barrier();
  memory[0] = 7;
  window.attach(0, memory);
  world.barrier();
  EXPECT_EQ(epoch.get(0), 7U);
}

TEST_F(SharedWindows, LieEndToEndAndShowANeighboursStores) {
  Group host = world.split_by_host();
  const auto count_at = [](Rank rank) { return std::size_t{rank == 1 ? 0U : 3U + rank}; };
  auto window = Window<std::uint16_t>::allocate_shared(host, count_at(host.rank()));
  std::ranges::fill(window.local(), host.rank() + 1);
  host.barrier();
  window.sync();
  EXPECT_EQ(window.shared(host.rank()).data(), window.local().data());
  const std::uint16_t* expected_start = window.shared(0).data();
  for (Rank rank = 0; rank < host.size(); ++rank) {
    const std::span part = window.shared(rank);
    EXPECT_EQ(part.data(), expected_start);
    EXPECT_EQ(std::ranges::count(part, rank + 1), std::ssize(part));
    EXPECT_EQ(part.size(), count_at(rank));
    expected_start += part.size();
  }
  EXPECT_ERROR(invalid_rank, window.shared(host.size()));
}

TEST_F(SharedWindows, HaveLocksThatGuardPlainLoadsAndStores) {
  constexpr Word rounds = 200;
  Group host = world.split_by_host();
  auto window = Window<Word>::allocate_shared(host, 1);
  for (Word round = 0; round < rounds; ++round) {
    const auto epoch = window.lock(0, Lock::exclusive);
    ++window.shared(0)[0];
  }
  host.barrier();
  EXPECT_EQ(window.lock(0, Lock::shared).get(0), rounds * host.size());
}

TEST_F(SharedWindows, AreRefusedAcrossHostsAndOthersHaveNoNeighbours) {
  if (world.split_by_host().size() < ranks) {
    EXPECT_ERROR_NAMING(invalid_argument, "split_by_host", Window<Word>::allocate_shared(world, 1));
  }
  const auto allocated = Window<Word>::allocate(world, 1);
  EXPECT_ERROR(wrong_flavour, allocated.shared(me));
}

}  // namespace
}  // namespace oriel::test
