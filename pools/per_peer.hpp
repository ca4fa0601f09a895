// What a layer keeps for each peer, from its first use until it has been idle for a while.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <oriel/types.hpp>
#include <vector>

#include "pools/idle_reaper.hpp"

namespace oriel::pools {

/// A `T` says by `is_idle()` whether anything refers to it, and has an `activity()` that changes
/// with each use. One that has more to remember gives a `save()`, from which its successor can
/// `resume`.
template <class T>
class PerPeer {
 public:
  /// Without a reaper, all are kept for good.
  PerPeer(int peers, IdleReaper* reaper) : entries_(peers), reaper_(reaper) {}
  PerPeer(const PerPeer&) = delete;
  PerPeer& operator=(const PerPeer&) = delete;
  ~PerPeer() = default;

  [[nodiscard]] Rank size() const noexcept { return static_cast<Rank>(entries_.size()); }
  [[nodiscard]] T* find(Rank peer) const noexcept { return entries_[peer].get(); }
  /// What is left of one that has been swept, or null.
  [[nodiscard]] const typename T::SavedState* saved_state_of(Rank peer) const noexcept {
    const auto found = memos_.find(peer);
    return found != memos_.end() ? &found->second : nullptr;
  }
  [[nodiscard]] bool knows(Rank peer) const noexcept {
    return find(peer) != nullptr || saved_state_of(peer) != nullptr;
  }

  template <class... Arguments>
  T& make(Rank peer, Arguments&&... arguments) {
    entries_[peer] = std::make_unique<Entry>(*this, peer, std::forward<Arguments>(arguments)...);
    Entry& entry = *entries_[peer];
    if constexpr (has_memo) {
      if (const auto* memo = saved_state_of(peer)) entry.resume(*memo);
      memos_.erase(peer);
    }
    if (reaper_ != nullptr) reaper_->add(entry.watch);
    return entry;
  }
  void erase(Rank peer) noexcept { entries_[peer].reset(); }

 private:
  static constexpr bool has_memo = !std::is_empty_v<typename T::SavedState>;

  struct Watch final : IdleReaper::Item {
    Watch(PerPeer& all, Rank rank) noexcept : owner(all), peer(rank) {}

    void reap_if_idle() override {
      const T& kept = *owner.find(peer);
      if (std::exchange(seen, kept.activity()) != kept.activity() || !kept.is_idle()) return;
      if constexpr (has_memo) owner.memos_.emplace(peer, kept.save());
      owner.erase(peer);
    }

    PerPeer& owner;
    Rank peer;
    std::optional<std::uint32_t> seen;
  };

  struct Entry final : T {
    template <class... Arguments>
    Entry(PerPeer& owner, Rank peer, Arguments&&... arguments)
        : T{std::forward<Arguments>(arguments)...}, watch(owner, peer) {}

    Watch watch;
  };

  std::vector<std::unique_ptr<Entry>> entries_;
  boost::unordered_flat_map<Rank, typename T::SavedState> memos_;
  IdleReaper* reaper_;
};

}  // namespace oriel::pools
