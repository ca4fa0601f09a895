// The windows that an endpoint exposes, and the other ranks' visits to them.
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
  explicit TargetSide(const transport::Peers& peers) : visits_(peers.size(), peers.reaper()) {}

  /// Gives `exposure` a key, which no other will ever have, and serves it until it is withdrawn.
  void expose(TargetRegion& exposure) {
    exposure.key = next_key_++;
    adopt(exposure);
  }
  /// The same for one that has its key from another host.
  void adopt(TargetRegion& exposure) {
    exposures_.by_key.emplace(exposure.key, &exposure);
    if (!exposure.name.empty()) exposures_.by_name.emplace(exposure.name, &exposure);
  }
  void withdraw(TargetRegion& exposure) {
    if (exposures_.by_key.erase(exposure.key) != 0) exposures_.by_name.erase(exposure.name);
    exposure.close();
    exposure.watched_hook.unlink();
    exposure.pinned.reset();
  }

  /// Passes on the locks that other processes have released. Returns whether anything happened.
  bool poll(Time now) {
    bool worked = false;
    for (auto next = exposures_.watched.begin(); next != exposures_.watched.end();) {
      worked |= next++->watch(now);
    }
    return worked;
  }

  [[nodiscard]] bool watches_locks() const noexcept { return !exposures_.watched.empty(); }

  [[nodiscard]] const TargetRegions& regions() const noexcept { return exposures_; }
  /// Whether a run belongs to a visit here, or begins one. For a host that has only some of an
  /// endpoint's windows.
  [[nodiscard]] bool takes(Rank from, std::uint32_t slot, Bytes records) const noexcept;
  /// The heap that a peer's visits hold.
  [[nodiscard]] std::size_t footprint(Rank peer) const noexcept;
  void describe(const telemetry::Report& report) const;

  bool on_run(transport::Connection& from, std::uint32_t slot, Bytes records) {
    return slot < most_slots && visit(from, slot).on_records(records);
  }
  TargetEpoch& visit(transport::Connection& from, std::uint32_t slot) {
    PeerEpochs* visits = visits_.find(from.peer());
    if (visits == nullptr || slot >= visits->by_slot.size() || !visits->by_slot[slot]) [[unlikely]]
      return add_visit(from, slot);
    ++visits->uses;
    return *visits->by_slot[slot];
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

  TargetEpoch& add_visit(transport::Connection& from, std::uint32_t slot);
  [[nodiscard]] std::span<const std::unique_ptr<TargetEpoch>> visits_of(Rank peer) const noexcept {
    if (const PeerEpochs* visits = visits_.find(peer)) return visits->by_slot;
    return {};
  }

  TargetRegions exposures_;
  std::uint64_t next_key_ = 1;
  pools::PerPeer<PeerEpochs> visits_;
};

}  // namespace oriel::rma
