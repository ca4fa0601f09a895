// The windows that an endpoint exposes, and the other ranks' visits to them.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "pools/report.hpp"
#include "rma/visit.hpp"

namespace oriel::rma {

class Host {
 public:
  explicit Host(int ranks) : visits_(ranks) {}

  /// Gives `exposure` a key, which no other will ever have, and serves it until it is withdrawn.
  void expose(Exposure& exposure) {
    exposure.key = next_key_++;
    adopt(exposure);
  }
  /// The same for one that has its key from another host.
  void adopt(Exposure& exposure) {
    exposures_.by_key.emplace(exposure.key, &exposure);
    if (!exposure.name.empty()) exposures_.by_name.emplace(exposure.name, &exposure);
  }
  void withdraw(Exposure& exposure) {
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

  [[nodiscard]] const Exposures& exposures() const noexcept { return exposures_; }
  /// Whether a run belongs to a visit here, or begins one. For a host that has only some of an
  /// endpoint's windows.
  [[nodiscard]] bool takes(Rank from, std::uint32_t slot, Bytes records) const noexcept;
  /// The heap that a peer's visits hold.
  [[nodiscard]] std::size_t footprint(Rank peer) const noexcept;
  void describe(const pools::Report& report) const;

  bool on_run(transport::Connection& from, std::uint32_t slot, Bytes records) {
    return slot < most_slots && visit(from, slot).on_records(records);
  }
  Visit& visit(transport::Connection& from, std::uint32_t slot) {
    auto& visits = visits_[from.peer()];
    if (slot >= visits.size() || !visits[slot]) [[unlikely]] {
      if (slot >= visits.size()) visits.resize(slot + 1);
      visits[slot] = std::make_unique<Visit>(from, slot, exposures_);
    }
    return *visits[slot];
  }

  /// The peer's waiters go first, so that none is granted a lock that its own holders leave.
  void on_lost(Rank peer) {
    for (const auto& visit : visits_[peer]) {
      if (visit) visit->stop_waiting();
    }
    for (const auto& visit : visits_[peer]) {
      if (visit) visit->on_lost();
    }
    visits_[peer] = std::vector<std::unique_ptr<Visit>>();
  }

 private:
  Exposures exposures_;
  std::uint64_t next_key_ = 1;
  std::vector<std::vector<std::unique_ptr<Visit>>> visits_;  // by rank and slot
};

}  // namespace oriel::rma
