// The windows that an endpoint serves, and the other ranks' `TargetEpoch`s on them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "pools/per_peer.hpp"
#include "rma/target/target_epoch.hpp"
#include "telemetry/report.hpp"
#include "transport/peers.hpp"

namespace oriel::rma {

class TargetSide {
 public:
  explicit TargetSide(const transport::Peers& peers) : epochs_(peers.size(), peers.reaper()) {}

  /// Gives `region` a key, which no other will ever have, and serves it until it is withdrawn.
  void expose(TargetRegion& region) {
    region.key = next_key_++;
    adopt(region);
  }
  /// The same for a dataplane, whose client has chosen the key.
  void adopt(TargetRegion& region) {
    regions_.by_key.emplace(region.key, &region);
    if (!region.name.empty()) regions_.by_name.emplace(region.name, &region);
  }
  void withdraw(TargetRegion& region) {
    if (regions_.by_key.erase(region.key) != 0) regions_.by_name.erase(region.name);
    region.close();
    region.watched_hook.unlink();
    region.registered.reset();
  }

  /// Passes on the locks that other processes have released. Returns whether anything happened.
  bool poll(Time now) {
    bool worked = false;
    for (auto next = regions_.watched.begin(); next != regions_.watched.end();) {
      worked |= next++->watch(now);
    }
    return worked;
  }

  [[nodiscard]] bool watches_locks() const noexcept { return !regions_.watched.empty(); }

  [[nodiscard]] const TargetRegions& regions() const noexcept { return regions_; }
  /// Whether a run belongs to an epoch here, or begins one. For a dataplane, which serves only some
  /// of its client's windows.
  [[nodiscard]] bool takes(Rank from, std::uint32_t slot, Bytes records) const noexcept;
  /// The heap that a peer's epochs hold.
  [[nodiscard]] std::size_t footprint(Rank peer) const noexcept;
  void describe(const telemetry::Report& report) const;

  bool on_run(transport::Connection& from, std::uint32_t slot, Bytes records) {
    return slot < max_slots && epoch_for(from, slot).on_records(records);
  }
  TargetEpoch& epoch_for(transport::Connection& from, std::uint32_t slot) {
    PeerEpochs* epochs = epochs_.find(from.peer());
    if (epochs == nullptr || slot >= epochs->by_slot.size() || !epochs->by_slot[slot]) [[unlikely]]
      return add_epoch(from, slot);
    ++epochs->uses;
    return *epochs->by_slot[slot];
  }
  void on_lost(Rank peer);

 private:
  /// One peer's.
  struct PeerEpochs {
    struct SavedState {};
    [[nodiscard]] std::uint32_t activity() const noexcept { return uses; }
    [[nodiscard]] bool is_idle() const noexcept {
      return std::ranges::all_of(by_slot, [](const auto& one) { return !one || one->is_idle(); });
    }

    std::vector<std::unique_ptr<TargetEpoch>> by_slot{};
    std::uint32_t uses = 0;
  };

  TargetEpoch& add_epoch(transport::Connection& from, std::uint32_t slot);
  [[nodiscard]] std::span<const std::unique_ptr<TargetEpoch>> epochs_of(Rank peer) const noexcept {
    if (const PeerEpochs* epochs = epochs_.find(peer)) return epochs->by_slot;
    return {};
  }

  TargetRegions regions_;
  std::uint64_t next_key_ = 1;
  pools::PerPeer<PeerEpochs> epochs_;
};

}  // namespace oriel::rma
