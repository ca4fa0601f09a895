// The `shm` wire: a ring each way between this rank and every rank on its host, itself included.
#pragma once

#include <atomic>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/epoll_set.hpp"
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

/// A rank's segment holds its `NotifyPage`, and then an inbound ring for each slot. A neighbour
/// maps only that page and the ring that it writes.
class Mesh final : public Neighbours {
 public:
  /// `addresses` has each rank's `ShmBootstrap::address`, or any other text for a rank without one.
  /// Blocks until all neighbours have exchanged segments, and throws as `Node` does.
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
    return *links_[slot].notify_page;
  }
  [[nodiscard]] Ring& ring_to(Slot slot) const noexcept { return *links_[slot].ring; }
  [[nodiscard]] Ring& ring_from(Slot slot) const noexcept;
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
  /// Readable once that has rung, or a neighbour has made an offer or left.
  [[nodiscard]] int descriptor() const noexcept { return signals_.get(); }

 private:
  struct Link {
    NotifyPage* notify_page = nullptr;
    Ring* ring = nullptr;
    pid_t process = 0;
    Cookie cookie;
    base::Descriptor socket;  // like the mappings, empty for this rank itself
    pools::Mapping notify_mapping;
    pools::Mapping ring_pages;
    std::vector<std::pair<std::uint64_t, base::Descriptor>> offers;
  };

  void link(Slot slot, ShmBootstrap::Neighbour neighbour);
  static Errc receive_offer(Link& link);

  MeshOptions options_;
  std::vector<Rank> ranks_;
  Slot own_;
  std::atomic<std::uint64_t> cookie_;
  pools::Mapping segment_;
  std::vector<Link> links_;
  base::EventFd own_signal_;
  base::EpollSet signals_;  // that and the links' sockets, by slot
};

}  // namespace oriel::drivers::shm
