// Lends the bulky state of encryption to the connections that are in use.
#pragma once

#include <boost/container/static_vector.hpp>
#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <memory>

#include "drivers/fork.hpp"
#include "transport/auth/aead.hpp"
#include "transport/auth/replay_window.hpp"

namespace oriel::transport {

/// Two expanded keys and a replay window take 3 KiB, which is too much for each idle peer. So an
/// engine has a fixed number of sets, and when all are lent, takes them back in turn. A connection
/// that has lost its set derives the keys again, and treats every packet older than its newest as a
/// replay. That may cost a retransmission, and never lets a replay in.
class KeyCache : boost::noncopyable {
 public:
  static constexpr std::size_t capacity = 256;
  static constexpr std::uint64_t no_epoch = ~std::uint64_t{0};

  struct Key {
    Aead aead;
    std::uint64_t epoch = no_epoch;  ///< Which of a direction's keys `aead` holds.
  };
  struct Entry {
    Key send;
    Key receive;
    ReplayWindow received;
    Entry** holder = nullptr;
  };

  /// Call it before the first `lend`. It reserves memory that is touched only as entries are first
  /// used. Throws as `Aead::load` does.
  void prepare() {
    if (storage_) return;
    Aead::load();
    storage_ = std::make_unique_for_overwrite<Storage>();
  }

  /// Whether this is a forked child's copy, which must encrypt nothing: the parent goes on with the
  /// same keys and packet numbers.
  [[nodiscard]] bool is_inherited() const noexcept { return birth_.is_inherited(); }

  /// Points `holder`, which is null, at an entry with no keys. A later call may set it to null.
  void lend(Entry*& holder) noexcept {
    auto& [entries, free] = *storage_;
    if (free.empty() && entries.size() == capacity) {
      take_back(*entries[next_victim_++ % capacity].holder);
    }
    if (free.empty()) free.push_back(&entries.emplace_back());
    holder = free.back();
    free.pop_back();
    holder->holder = &holder;
  }

  /// Wipes the keys that `holder` points at, if any, and sets it to null.
  void take_back(Entry*& holder) noexcept {
    if (holder == nullptr) return;
    std::destroy_at(holder);
    storage_->free.push_back(new (holder) Entry);
    holder = nullptr;
  }

 private:
  struct Storage {
    boost::container::static_vector<Entry, capacity> entries;
    boost::container::static_vector<Entry*, capacity> free;
  };

  std::unique_ptr<Storage> storage_;
  std::size_t next_victim_ = 0;
  drivers::ForkStamp birth_;
};

}  // namespace oriel::transport
