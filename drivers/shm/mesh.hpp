// The `shm` wire: a ring each way between this rank and every rank on its host, itself included.
#pragma once

#include <atomic>
#include <span>
#include <string>
#include <vector>

#include "drivers/neighbours.hpp"
#include "drivers/shm/notify_page.hpp"
#include "drivers/shm/shm_bootstrap.hpp"
#include "pools/mapping.hpp"

namespace oriel::drivers::shm {

struct MeshOptions {
  bool cross_memory_attach = true;
  /// Two cores that copy through the ring are faster than one that pins pages, at any size. So by
  /// default cross-memory attach serves only a rank whose program has other work for its core.
  bool attaches_while_waiting = false;
  /// A shorter message or put always goes through the ring.
  std::size_t zero_copy_threshold = std::size_t{2} << 20;

  /// From the wire option `cma`, which is `auto`, `on` or `off`.
  static MeshOptions for_cma(std::string_view cma) noexcept { return {cma != "off", cma == "on"}; }
  [[nodiscard]] const char* cma() const noexcept {
    return !cross_memory_attach ? "off" : attaches_while_waiting ? "on" : "auto";
  }
};

/// The host's ranks share one sparse segment: a `NotifyPage` for each, and then for each the rings
/// that it writes. A rank maps those at the start, and a ring that it reads only on first use. So
/// a pair that never talks costs no mapping and no memory.
///
/// Each rank also has one socket, to which all neighbours send their signals and offers, and whose
/// closing tells them that it has gone.
class Mesh final : public Neighbours {
 public:
  /// `addresses` has each rank's `ShmBootstrap::address`, or any other text for a rank without one.
  /// Blocks until all neighbours have come, and throws as `Node` does.
  Mesh(const ShmBootstrap& bootstrap, std::span<const std::string> addresses, MeshOptions options,
       Time deadline);
  ~Mesh() override { leave(); }

  /// From now on the neighbours find this rank gone, and read none of its private memory.
  void leave() noexcept;

  [[nodiscard]] Slot size() const noexcept { return static_cast<Slot>(ranks_.size()); }
  [[nodiscard]] Slot own_slot() const noexcept { return own_; }
  [[nodiscard]] Rank rank_at(Slot slot) const noexcept { return ranks_[slot]; }
  [[nodiscard]] const MeshOptions& options() const noexcept { return options_; }

  [[nodiscard]] NotifyPage& notify_page(Slot slot) const noexcept {
    return *reinterpret_cast<NotifyPage*>(&notify_pages_.bytes()[slot * page_stride_]);
  }
  [[nodiscard]] Ring& ring_to(Slot slot) const noexcept;
  /// Maps the ring, unless that is done. If the kernel refuses, it gives a ring that stays empty.
  [[nodiscard]] Ring& ring_from(Slot slot) noexcept;
  /// After `ring_from`: whether that gave the real ring.
  [[nodiscard]] bool has_ring_from(Slot slot) const noexcept { return is_mapped_[slot]; }
  [[nodiscard]] PeerMemory memory_of(Slot slot) const noexcept;

  [[nodiscard]] std::optional<Slot> slot_of(Rank rank) const noexcept override;
  Errc offer(Slot to, std::uint64_t key, const base::Descriptor& segment) override;
  Errc collect(Slot from, std::uint64_t key, base::Descriptor& segment) override;
  [[nodiscard]] bool is_gone(Slot slot) const noexcept override;
  void wake(Slot slot) const noexcept override {
    if (notify_page(slot).doorbell().disarm_surely()) signal(slot);
  }

  /// For a caller that has disarmed the doorbell of `slot`.
  [[gnu::cold]] void signal(Slot slot) const noexcept;
  /// Takes the signals that have come, and arms this rank's doorbell. See `SocketDoorbell::arm`.
  [[nodiscard]] bool arm();
  /// Readable once that has rung, or a neighbour has made an offer.
  [[nodiscard]] int descriptor() const noexcept { return host_.inbox.get(); }

 private:
  struct OfferName {
    std::uint64_t key;
    std::uint64_t from;
    bool operator==(const OfferName&) const = default;
  };
  struct Offer {
    OfferName name;
    base::Descriptor segment;
  };

  [[nodiscard]] std::size_t offset_of_ring(Slot from, Slot to) const noexcept;
  bool drain_inbox();
  void receive_offers();

  MeshOptions options_;
  std::vector<Rank> ranks_;
  Slot own_;
  std::size_t page_stride_;
  std::size_t ring_stride_;
  std::atomic<std::uint64_t> cookie_;
  ShmBootstrap::Host host_;
  pools::Mapping notify_pages_;
  pools::Mapping outbound_;
  pools::Mapping inbound_;       // reserved, so that first use cannot lack address space
  std::vector<bool> is_mapped_;  // the inbound rings, by slot
  std::vector<Offer> offers_;    // received, and not yet collected
};

}  // namespace oriel::drivers::shm
