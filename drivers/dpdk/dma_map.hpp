// The program's memory that a NIC can send from.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>

#include "drivers/driver.hpp"

namespace oriel::drivers::dpdk {

/// What a `DmaMap` needs of its NIC.
class DmaDevice {
 public:
  virtual ~DmaDevice() = default;

  /// Pins whole pages, and gives the device's address for them. Throws `cannot_pin`.
  virtual std::uint64_t map(Bytes pages) = 0;
  virtual void unmap(Bytes pages, std::uint64_t device_address) noexcept = 0;

  /// Names the frames that the device has taken so far, for `has_sent`.
  [[nodiscard]] virtual std::uint64_t mark() const noexcept = 0;
  /// True only once it is sure to have finished with those.
  [[nodiscard]] virtual bool has_sent(std::uint64_t mark) const noexcept = 0;
};

/// Maps only the pages that lie wholly within a registration, so that no mapping outlives its
/// memory for the sake of a neighbour on the same page. No page is mapped twice, since mlx5 finds
/// a mapping by the program's address.
class DmaMap final : public PinnedMemory {
 public:
  explicit DmaMap(DmaDevice& device) noexcept : device_(device) {}
  DmaMap(const DmaMap&) = delete;
  DmaMap& operator=(const DmaMap&) = delete;
  /// The device must have stopped.
  ~DmaMap() override;

  /// See `Wire::pin`. The result must not outlive this object.
  std::shared_ptr<void> pin(Bytes memory);

  [[nodiscard]] bool empty() const noexcept override { return registrations_.empty(); }
  [[nodiscard]] std::optional<std::uint64_t> device_address(Bytes piece) noexcept override;
  void abandon(Bytes piece) noexcept override;

 private:
  struct Pages {
    std::uintptr_t start;
    std::uintptr_t end;

    [[nodiscard]] Bytes bytes() const noexcept {
      return {reinterpret_cast<const std::byte*>(start), end - start};
    }
  };
  struct Run {
    Pages pages;
    std::uint64_t device_address;
    const Pages* owner;  // null once it only waits for the device
    bool is_abandoned = false;
    std::uint64_t mark = 0;  // of the last frames that may refer to it, if it is
  };

  Run* run_holding(Bytes piece) noexcept;
  void map_gaps(const Pages& registration);
  void release(std::list<Pages>::iterator registration) noexcept;
  void unmap_unused() noexcept;

  DmaDevice& device_;
  std::list<Pages> registrations_;
  std::map<std::uintptr_t, Run> runs_;  // disjoint, by their ends
};

}  // namespace oriel::drivers::dpdk
