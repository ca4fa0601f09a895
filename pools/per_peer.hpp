// What a layer keeps for each peer, from its first use until it has been idle for a while.
#pragma once

#include <boost/core/noncopyable.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <oriel/types.hpp>
#include <vector>

#include "pools/idle_reaper.hpp"

namespace oriel::pools {

/// An entry is freed once `T::is_idle()` holds and `T::activity()`, which changes with each use, is
/// the same in two visits of the reaper. If `T::SavedState` is not empty, `save()` gives what must
/// survive that, and the peer's next entry gets it through `resume`.
template <class T>
class PerPeer : boost::noncopyable {
 public:
  /// Without a reaper, entries are never freed.
  PerPeer(int peers, IdleReaper* reaper) : entries_(peers), reaper_(reaper) {}

  [[nodiscard]] Rank size() const noexcept { return static_cast<Rank>(entries_.size()); }
  [[nodiscard]] T* find(Rank peer) const noexcept { return entries_[peer].get(); }
  /// What a freed entry has left, or null.
  [[nodiscard]] const typename T::SavedState* saved_state_of(Rank peer) const noexcept {
    const auto found = saved_.find(peer);
    return found != saved_.end() ? &found->second : nullptr;
  }
  [[nodiscard]] bool knows(Rank peer) const noexcept {
    return find(peer) != nullptr || saved_state_of(peer) != nullptr;
  }

  template <class... Arguments>
  T& make(Rank peer, Arguments&&... arguments) {
    entries_[peer] = std::make_unique<Entry>(*this, peer, std::forward<Arguments>(arguments)...);
    Entry& entry = *entries_[peer];
    if constexpr (has_saved_state) {
      if (const auto* saved = saved_state_of(peer)) entry.resume(*saved);
      saved_.erase(peer);
    }
    if (reaper_ != nullptr) reaper_->add(entry.reaper_item);
    return entry;
  }
  void erase(Rank peer) noexcept { entries_[peer].reset(); }

 private:
  static constexpr bool has_saved_state = !std::is_empty_v<typename T::SavedState>;

  struct ReaperItem final : IdleReaper::Item {
    ReaperItem(PerPeer& all, Rank rank) noexcept : owner(all), peer(rank) {}

    void reap_if_idle() override {
      const T& kept = *owner.find(peer);
      if (std::exchange(seen, kept.activity()) != kept.activity() || !kept.is_idle()) return;
      if constexpr (has_saved_state) owner.saved_.emplace(peer, kept.save());
      owner.erase(peer);
    }

    PerPeer& owner;
    Rank peer;
    std::optional<std::uint32_t> seen;
  };

  struct Entry final : T {
    template <class... Arguments>
    Entry(PerPeer& owner, Rank peer, Arguments&&... arguments)
        : T{std::forward<Arguments>(arguments)...}, reaper_item(owner, peer) {}

    ReaperItem reaper_item;
  };

  std::vector<std::unique_ptr<Entry>> entries_;
  boost::unordered_flat_map<Rank, typename T::SavedState> saved_;
  IdleReaper* reaper_;
};

}  // namespace oriel::pools
