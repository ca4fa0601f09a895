// Frees per-peer state that has been idle for a while.
#pragma once

#include "base/basics.hpp"
#include "base/list.hpp"

namespace oriel::pools {

/// Checks each item once a second, and only a few for each tick, so that no poll takes long.
class IdleReaper {
 public:
  class Item {
   public:
    /// May destroy the item, but no other.
    virtual void reap_if_idle() = 0;

   protected:
    ~Item() = default;

   private:
    friend class IdleReaper;
    base::ListHook hook_;
    Time due_;
  };

  /// The item stays registered until it is destroyed.
  void add(Item& item) noexcept {
    item.due_ = now_ + interval;
    items_.push_back(item);
  }

  void on_tick(Time now) {
    now_ = now;
    for (int left = 8; left > 0 && !items_.empty() && items_.front().due_ <= now; --left) {
      Item& item = items_.front();
      items_.pop_front();
      add(item);
      item.reap_if_idle();
    }
  }
  /// Whether the last tick left items that were due.
  [[nodiscard]] bool has_backlog() const noexcept {
    return !items_.empty() && items_.front().due_ <= now_;
  }

 private:
  static constexpr std::chrono::seconds interval{1};

  base::List<Item, &Item::hook_> items_;
  Time now_;
};

}  // namespace oriel::pools
