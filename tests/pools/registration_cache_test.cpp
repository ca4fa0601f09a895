// The registration cache, over real mappings. What pins them here only counts.
#include "pools/registration_cache.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <thread>

#include "pools/mapping.hpp"
#include "pools/segment.hpp"

namespace oriel::pools {
namespace {

class PinCache : public ::testing::Test {
 protected:
  static constexpr std::size_t page = 4096;
  static constexpr std::size_t capacity = 2000 * page;

  void SetUp() override {
    if (UnmapWatch::instance() == nullptr) GTEST_SKIP() << "the kernel refuses userfaultfd";
  }

  /// Whether the cache had it.
  bool hits(Bytes bytes) {
    const std::size_t before = made;
    const Pin pin = cache.lease(bytes, RegistrationCache::Use::write);
    EXPECT_TRUE(pin && pin->holds(bytes));
    return made == before;
  }
  static void map_anew(MutableBytes bytes) {
    ASSERT_EQ(mmap(bytes.data(), bytes.size(), PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
              bytes.data());
  }

  std::size_t made = 0;
  std::size_t pinned = 0;
  std::size_t memlock = 10 * capacity;
  Mapping pages = Mapping::anonymous(2 * capacity);
  MutableBytes memory = pages.bytes().first(8 * page);
  RegistrationCache cache{capacity, [this](Bytes bytes, RegistrationCache::Use) -> Pin {
                            if (pinned + bytes.size() > memlock) return nullptr;
                            std::memset(const_cast<std::byte*>(bytes.data()), 1, bytes.size());
                            ++made;
                            pinned += bytes.size();
                            return {new MemoryRegion{bytes, {}}, [this](const MemoryRegion* pin) {
                                      pinned -= pin->memory.size();
                                      delete pin;
                                    }};
                          }};
};

TEST_F(PinCache, ServesWhatLiesWithinAnEarlierLease) {
  EXPECT_FALSE(hits(memory.subspan(10)));
  EXPECT_TRUE(hits(memory.subspan(10)));
  EXPECT_TRUE(hits(memory.subspan(page, page)));
  EXPECT_FALSE(hits(memory));
}

TEST_F(PinCache, ForgetsMemoryHoweverOneOfItsPagesIsReplaced) {
  const MutableBytes middle = memory.subspan(3 * page, page);
  const std::vector<std::function<void()>> changes{
      [&] { map_anew(middle); }, [&] { std::thread(map_anew, middle).join(); },
      [&] { EXPECT_EQ(madvise(middle.data(), page, MADV_DONTNEED), 0); },
      [&] {
        EXPECT_NE(
            mremap(middle.data(), page, page, MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP,
                   &pages.bytes()[capacity]),
            MAP_FAILED);
      }};
  EXPECT_FALSE(hits(memory));
  for (const auto& change : changes) {
    EXPECT_TRUE(hits(memory));
    change();
    EXPECT_FALSE(hits(memory));
  }
  EXPECT_EQ(pinned, memory.size());
}

TEST_F(PinCache, StillWatchesPagesThatAnEvictedEntryShared) {
  const MutableBytes later = pages.bytes().subspan(4 * page, 8 * page);
  EXPECT_FALSE(hits(memory));
  EXPECT_FALSE(hits(later));
  EXPECT_FALSE(hits(pages.bytes().last(capacity - later.size())));
  EXPECT_TRUE(hits(later));
  map_anew(later.subspan(page, page));
  EXPECT_FALSE(hits(later));
}

TEST_F(PinCache, NeverKeepsAFilesPages) {
  const Mapping shared = Mapping::shared(make_segment("test", page), page);
  EXPECT_FALSE(hits(shared.bytes()));
  EXPECT_FALSE(hits(shared.bytes()));
  EXPECT_EQ(pinned, 0U);
}

TEST_F(PinCache, IsBoundedInBytesAndEntriesAndDropsTheLeastRecentlyUsed) {
  for (std::size_t i = 0; i < 1500; ++i) {
    EXPECT_FALSE(hits(pages.bytes().subspan(i * page, page)));
    EXPECT_TRUE(hits(memory.first(page)));
  }
  EXPECT_EQ(pinned, RegistrationCache::most_entries * page);
  EXPECT_FALSE(hits(pages.bytes().last(capacity - page)));
  EXPECT_EQ(pinned, capacity);
  EXPECT_FALSE(hits(pages.bytes()));
  EXPECT_EQ(pinned, capacity);
}

TEST_F(PinCache, GivesUpItsEntriesBeforeItFailsALease) {
  memlock = memory.size();
  EXPECT_FALSE(hits(memory));
  EXPECT_FALSE(hits(pages.bytes().last(page)));
  EXPECT_EQ(cache.lease(pages.bytes(), RegistrationCache::Use::read), nullptr);
}

TEST_F(PinCache, ServesWhatIsKeptUntilItIsLetGo) {
  std::shared_ptr<void> kept = cache.keep(pages.bytes());
  const std::shared_ptr<void> within = cache.keep(memory.subspan(page, page));
  EXPECT_TRUE(hits(pages.bytes()));
  EXPECT_TRUE(hits(memory.subspan(2 * page)));
  kept.reset();
  EXPECT_EQ(pinned, page);
}

}  // namespace
}  // namespace oriel::pools
