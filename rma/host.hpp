// The windows that an endpoint exposes, and the other ranks' visits to them.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "rma/visit.hpp"

namespace oriel::rma {

class Host {
 public:
  explicit Host(int ranks) : visits_(ranks) {}

  /// Gives `exposure` a key, which no other will ever have, and serves it until it is withdrawn.
  void expose(Exposure& exposure) {
    exposure.key = next_key_++;
    exposures_.by_key.emplace(exposure.key, &exposure);
  }
  void withdraw(Exposure& exposure) {
    exposures_.by_key.erase(exposure.key);
    exposure.close(Errc::window_freed);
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
    judge_locks(peer);
  }
  /// The same on the hardware path, where the peer's visits are not known.
  void judge_locks(Rank peer) {
    for (const auto& [key, exposure] : exposures_.by_key) {
      if (exposure->pinned) exposure->pinned->on_lost(peer);
    }
  }

 private:
  Exposures exposures_;
  std::uint64_t next_key_ = 1;
  std::vector<std::vector<std::unique_ptr<Visit>>> visits_;  // by rank and slot
};

}  // namespace oriel::rma
