// Tracks which of the program's pages are mapped for a NIC's DMA, for zero-copy sends.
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

  /// A position in the transmit queue, after all frames so far, for `has_sent`.
  [[nodiscard]] virtual std::uint64_t mark() const noexcept = 0;
  /// True only once the device has certainly finished with the frames before `mark`.
  [[nodiscard]] virtual bool has_sent(std::uint64_t mark) const noexcept = 0;
};

/// Maps only the pages that lie wholly within a registration, so that unrelated data on a shared
/// page never keeps a mapping alive after its memory is freed. No page is mapped twice, since mlx5
/// looks up a mapping by its virtual address.
class DmaMap final : public PinnedMemory, boost::noncopyable {
 public:
  explicit DmaMap(DmaDevice& device) noexcept : device_(device) {}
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
    const Pages* owner;  // null if it stays mapped only for queued frames
    bool is_abandoned = false;
    std::uint64_t mark = 0;  // if abandoned: after the last frame that may refer to it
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
