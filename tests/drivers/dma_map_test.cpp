// Which of the program's pages are mapped for a NIC, and for how long.
#include "drivers/dpdk/dma_map.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <utility>
#include <vector>

namespace oriel::drivers::dpdk {
namespace {

/// Stands in for the IOMMU. No address here is ever read.
class PinnedPages : public testing::Test, public DmaDevice {
 public:
  using Runs = std::vector<std::pair<std::size_t, std::size_t>>;  // first page and end

  void TearDown() override {
    pinned.reset();
    EXPECT_EQ(mapped(), Runs{});
  }

  std::uint64_t map(Bytes run) override {
    if (std::exchange(maps_left, maps_left - 1) <= 0) throw Error(Errc::cannot_pin, "refused");
    const auto start = reinterpret_cast<std::uintptr_t>(run.data());
    for (const auto& [first, end] : mapped()) {
      EXPECT_TRUE(end * page <= start || start + run.size() <= first * page) << "mapped twice";
    }
    next_address += 1000 * page;
    table.emplace(next_address, run);
    return next_address;
  }
  void unmap(Bytes run, std::uint64_t address) noexcept override {
    EXPECT_EQ(table[address].data(), run.data());
    EXPECT_EQ(table[address].size(), run.size());
    table.erase(address);
  }
  [[nodiscard]] std::uint64_t mark() const noexcept override { return taken; }
  [[nodiscard]] bool has_sent(std::uint64_t frames) const noexcept override {
    return sent >= frames;
  }

  [[nodiscard]] Bytes pages(std::size_t first, std::size_t end) const {
    return {reinterpret_cast<const std::byte*>(first * page), (end - first) * page};
  }
  [[nodiscard]] Runs mapped() const {
    Runs runs;
    for (const auto& [address, run] : table) {
      const std::size_t first = reinterpret_cast<std::uintptr_t>(run.data()) / page;
      runs.emplace_back(first, first + run.size() / page);
    }
    std::ranges::sort(runs);
    return runs;
  }
  /// Whether the device would read `piece`, if it is given an address for it.
  bool is_attachable(Bytes piece) {
    const auto address = pinned->device_address(piece);
    if (!address) return false;
    const auto& [start, run] = *std::prev(table.upper_bound(*address));
    EXPECT_EQ(run.data() + (*address - start), piece.data());
    EXPECT_LE(*address - start + piece.size(), run.size());
    return true;
  }

  const std::size_t page = ::getpagesize();
  std::map<std::uint64_t, Bytes> table;
  std::uint64_t next_address = 0;
  int maps_left = 100;
  std::uint64_t taken = 0;
  std::uint64_t sent = 0;
  std::optional<DmaMap> pinned{std::in_place, *this};
};

TEST_F(PinnedPages, AreOnlyThoseWhollyWithinARegistration) {
  EXPECT_EQ(pinned->pin(pages(10, 12).subspan(1, 2 * page - 2)), nullptr);
  EXPECT_TRUE(pinned->empty());
  auto pin = pinned->pin(pages(10, 20).subspan(1, 10 * page - 2));
  EXPECT_EQ(mapped(), (Runs{{11, 19}}));
  EXPECT_TRUE(is_attachable(pages(11, 19)));
  EXPECT_TRUE(is_attachable(pages(12, 14).subspan(7, 1400)));
  EXPECT_FALSE(is_attachable(pages(10, 12).subspan(page - 1)));
  EXPECT_FALSE(is_attachable(pages(18, 20).first(page + 1)));
  pin.reset();
  EXPECT_EQ(mapped(), Runs{});
  EXPECT_TRUE(pinned->empty());
}

TEST_F(PinnedPages, ThatTwoRegistrationsShareStayUntilBothAreGone) {
  auto inner = pinned->pin(pages(14, 16));
  auto outer = pinned->pin(pages(10, 20));
  EXPECT_EQ(mapped(), (Runs{{10, 14}, {14, 16}, {16, 20}}));
  const auto late = pinned->pin(pages(15, 18));
  const auto address = pinned->device_address(pages(14, 15));
  inner.reset();
  EXPECT_EQ(pinned->device_address(pages(14, 15)), address);

  taken = 5;
  outer.reset();
  EXPECT_EQ(mapped(), (Runs{{14, 16}, {16, 20}}));
  sent = 5;
  pinned->pin(pages(30, 31));
  EXPECT_EQ(mapped(), (Runs{{15, 18}}));
}

TEST_F(PinnedPages, OfARefusedRegistrationAreAllReleased) {
  const auto inner = pinned->pin(pages(14, 16));
  maps_left = 1;
  EXPECT_THROW(pinned->pin(pages(10, 20)), Error);
  EXPECT_EQ(mapped(), (Runs{{14, 16}}));
}

TEST_F(PinnedPages, ThatAQueuedFrameMayNeedStayButServeNoNewFrame) {
  auto pin = pinned->pin(pages(10, 20));
  taken = 5;
  pinned->abandon(pages(12, 13));
  pin.reset();
  EXPECT_EQ(mapped(), (Runs{{10, 20}}));

  pin = pinned->pin(pages(10, 22));  // the address may have new pages by now
  EXPECT_FALSE(is_attachable(pages(12, 13)));
  EXPECT_TRUE(is_attachable(pages(20, 22)));

  sent = 5;
  const std::uint64_t stale_before = next_address;
  const auto other = pinned->pin(pages(30, 31));
  EXPECT_TRUE(is_attachable(pages(12, 13)));
  EXPECT_GT(pinned->device_address(pages(12, 13)), stale_before);
}

}  // namespace
}  // namespace oriel::drivers::dpdk
