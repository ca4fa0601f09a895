// The table of an engine's peers, which grows and shrinks while the engine runs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

namespace oriel::transport {

/// A handle to a peer. Slots are reused but generations are not, so a stale handle finds nothing.
struct PeerId {
  bool operator==(const PeerId&) const = default;

  std::uint64_t generation = 0;  ///< Zero in a handle to no peer.
  std::uint32_t slot = 0;
};

/// Owns one `T` for each peer. A new peer takes the lowest free slot, which keeps slots small
/// enough to travel in tokens and lets the table shrink from its end.
template <class T>
class PeerTable {
 public:
  /// Keeps room for `peers` more for good, so that adding them allocates only the peers themselves.
  void reserve_more(std::size_t peers) { slots_.reserve(reserved_ += peers); }
  [[nodiscard]] std::size_t reserved() const noexcept { return reserved_; }

  /// Stores what `make(slot)` returns. If that throws, no peer is added.
  template <class Make>
  PeerId add(Make make) {
    while (first_free_ < slots_.size() && slots_[first_free_].peer) ++first_free_;
    const std::uint32_t slot = first_free_;
    if (slot == slots_.size()) slots_.emplace_back();
    slots_[slot] = {make(slot), ++generations_};
    ++size_;
    return {generations_, slot};
  }

  /// Destroys the peer. A stale handle is ignored.
  void remove(PeerId id) {
    if (find(id) == nullptr) return;
    slots_[id.slot] = {};
    --size_;
    first_free_ = std::min(first_free_, id.slot);
    while (!slots_.empty() && !slots_.back().peer) slots_.pop_back();
    if (const std::size_t kept = std::max(slots_.size(), reserved_); kept < slots_.capacity() / 4) {
      slots_.resize(kept);
      slots_.shrink_to_fit();
    }
  }

  /// Null if the peer has been removed.
  [[nodiscard]] T* find(PeerId id) const noexcept {
    const bool is_current = id.slot < slots_.size() && slots_[id.slot].generation == id.generation;
    return is_current ? at(id.slot) : nullptr;
  }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// For visiting every peer: each slot below `slot_count` holds a peer or null.
  [[nodiscard]] std::size_t slot_count() const noexcept { return slots_.size(); }
  [[nodiscard]] T* at(std::size_t slot) const noexcept { return slots_[slot].peer.get(); }

 private:
  struct Slot {
    std::unique_ptr<T> peer;
    std::uint64_t generation = 0;
  };

  std::vector<Slot> slots_;
  std::uint64_t generations_ = 0;  // counted across slots, so that a slot can be dropped
  std::uint32_t first_free_ = 0;   // no lower slot is free
  std::size_t size_ = 0;
  std::size_t reserved_ = 0;
};

}  // namespace oriel::transport
