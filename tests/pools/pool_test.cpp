// What the fragment and object pools give out, and that all of it comes back.
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <set>
#include <string>
#include <vector>

#include "pools/fragment_pool.hpp"
#include "pools/object_pool.hpp"

namespace oriel::pools {
namespace {

constexpr std::size_t frames = 256;

template <class Take>
std::vector<FragmentPtr> take_all(Take take) {
  std::vector<FragmentPtr> taken;
  while (taken.size() <= 2 * frames) {
    FragmentPtr fragment = take();
    if (!fragment) break;
    taken.push_back(std::move(fragment));
  }
  return taken;
}

TEST(SocketPool, TakesMemoryOnlyForFragmentsThatHaveBeenUsed) {
  FragmentPool pool({.frames = 8192, .for_ports = false, .for_sockets = true});
  const MutableBytes memory = pool.frame_memory();
  const auto percent_resident = [&] {
    std::vector<unsigned char> pages(memory.size() / ::getpagesize() + 1);
    EXPECT_EQ(::mincore(memory.data(), memory.size(), pages.data()), 0);
    return std::ranges::count(pages, 1) * 100 / std::ssize(pages);
  };
  for (int round = 0; round < 20; ++round) {
    EXPECT_FALSE(take_all([&] { return pool.take_max(Purpose::data); }).empty());
  }
  EXPECT_LT(percent_resident(), 40);  // which allows for transparent hugepages
  EXPECT_EQ(pool.in_use(), 0U);
}

long hugepage_count(const std::string& name) {
  long count = 0;
  std::ifstream("/sys/kernel/mm/hugepages/hugepages-2048kB/" + name + "_hugepages") >> count;
  return count;
}

TEST(Hugepages, HoldAPoolExactlyWhenEnoughAreFree) {
  const long unclaimed = hugepage_count("free") - hugepage_count("resv");
  if (unclaimed < 1 && hugepage_count("nr_overcommit") > 0) {
    GTEST_SKIP() << "the kernel may or may not find surplus hugepages";
  }
  const FragmentPool within_one_page({.frames = frames});
  EXPECT_EQ(within_one_page.on_hugepages(), unclaimed >= 1);
}

class Fragments : public testing::Test {
 public:
  void TearDown() override { EXPECT_EQ(pool.in_use(), 0U) << "a fragment did not return"; }

  FragmentPool pool{{.frames = frames, .frame_capacity = 3000}};
  std::array<std::byte, 5> memory{std::byte{1}, std::byte{2}, std::byte{3}, std::byte{4}};
};

TEST_F(Fragments, StartEmptyWithTheRoomOfTheirClass) {
  const FragmentPtr max = pool.take_max(Purpose::data);
  const FragmentPtr eager = pool.take_eager();
  EXPECT_EQ(max->size(), 0U);
  EXPECT_EQ(eager->size(), 0U);
  EXPECT_EQ(rte_pktmbuf_tailroom(&max->mbuf), 3000);
  EXPECT_EQ(rte_pktmbuf_tailroom(&eager->mbuf), FragmentPool::eager_capacity);
  EXPECT_EQ(rte_pktmbuf_headroom(&max->mbuf), RTE_PKTMBUF_HEADROOM);
  EXPECT_EQ(rte_pktmbuf_headroom(&eager->mbuf), RTE_PKTMBUF_HEADROOM);
}

TEST_F(Fragments, OfTheUserClassPointAtTheCallersMemory) {
  const FragmentPtr user = pool.take_user(memory);
  EXPECT_EQ(user->data(), memory.data());
  EXPECT_EQ(user->size(), memory.size());
}

TEST_F(Fragments, OfOneClassRunOutWithoutAffectingTheOthers) {
  const auto eager = take_all([&] { return pool.take_eager(); });
  const auto user = take_all([&] { return pool.take_user(memory); });
  const auto max = take_all([&] { return pool.take_max(Purpose::control); });
  EXPECT_EQ(eager.size(), frames);
  EXPECT_EQ(user.size(), frames);
  EXPECT_EQ(max.size(), frames);
  EXPECT_EQ(pool.in_use(), 3 * frames);
}

TEST_F(Fragments, ForDataStopAtTheReserveWhileControlGoesOn) {
  EXPECT_FALSE(pool.low());
  auto data = take_all([&] { return pool.take_max(Purpose::data); });
  EXPECT_EQ(data.size(), frames - FragmentPool::reserve);
  EXPECT_TRUE(pool.low());
  EXPECT_TRUE(pool.exhausted());
  EXPECT_EQ(take_all([&] { return pool.take_max(Purpose::control); }).size(),
            FragmentPool::reserve);
  data.pop_back();
  EXPECT_FALSE(pool.exhausted());
  EXPECT_TRUE(pool.take_max(Purpose::data));
}

TEST_F(Fragments, ReturnWithTheirLastReference) {
  FragmentPtr first = pool.take_eager();
  FragmentPtr second = first->share();
  EXPECT_EQ(first.get(), second.get());
  first.reset();
  EXPECT_EQ(pool.in_use(), 1U);
  second.reset();
  EXPECT_EQ(pool.in_use(), 0U);
}

TEST_F(Fragments, ReturnTheirTailAndAreReusedWithoutIt) {
  FragmentPtr head = pool.take_eager();
  const Fragment* address = head.get();
  head->resize(10);
  head->chain(pool.take_user(memory));
  EXPECT_EQ(head->tail().data(), memory.data());
  EXPECT_EQ(head->mbuf.pkt_len, 10 + memory.size());
  head.reset();
  EXPECT_EQ(pool.in_use(), 0U);
  const FragmentPtr again = pool.take_eager();
  EXPECT_EQ(again.get(), address);
  EXPECT_TRUE(again->tail().empty());
  EXPECT_EQ(again->size(), 0U);
}

TEST_F(Fragments, ThatAreCopiesJoinHeadAndTail) {
  const FragmentPtr copy = pool.take_copy(Bytes(memory).first(2), Bytes(memory).subspan(2));
  EXPECT_NE(copy->data(), memory.data());
  EXPECT_TRUE(std::ranges::equal(copy->bytes(), memory));
}

TEST_F(Fragments, KeepTheirOrderInAQueueAndReturnWithIt) {
  const auto numbered = [&](std::uint32_t number) {
    FragmentPtr fragment = pool.take_eager();
    fragment->emplace_control<std::uint32_t>(number);
    return fragment;
  };
  FragmentQueue queue;
  queue.push_back(numbered(1));
  queue.push_back(numbered(3));
  queue.insert_after(queue.front(), numbered(2));
  queue.insert_after(nullptr, numbered(0));
  for (std::uint32_t number = 0; number < 3; ++number) {
    EXPECT_EQ(queue.pop_front()->control<std::uint32_t>(), number);
  }
  EXPECT_EQ(queue.front(), queue.back());
  EXPECT_EQ(pool.in_use(), 1U);
}

TEST(Objects, AreReusedLatestFirstWithTheirState) {
  ObjectPool<int> pool;
  int& object = pool.acquire();
  object = 7;
  pool.release(object);
  EXPECT_EQ(pool.in_use(), 0U);
  EXPECT_EQ(&pool.acquire(), &object);
  EXPECT_EQ(object, 7);
}

TEST(Objects, StayDistinctAsThePoolGrowsAndAreAllReused) {
  constexpr std::size_t count = 1000;
  ObjectPool<int> pool;
  const auto acquire_many = [&] {
    std::set<int*> objects;
    for (std::size_t i = 0; i < count; ++i) objects.insert(&pool.acquire());
    return objects;
  };
  const std::set<int*> first = acquire_many();
  EXPECT_EQ(first.size(), count);
  EXPECT_EQ(pool.in_use(), count);
  for (int* object : first) pool.release(*object);
  EXPECT_EQ(acquire_many(), first);
}

}  // namespace
}  // namespace oriel::pools
