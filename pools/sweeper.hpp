// Gives back the memory of what has gone unused for a while.
#pragma once

#include "pools/basics.hpp"
#include "pools/list.hpp"

namespace oriel::pools {

/// Looks at each item once a second, and at only a few in one call.
class Sweeper {
 public:
  class Item {
   public:
    /// May destroy the item, but no other.
    virtual void look() = 0;

   protected:
    ~Item() = default;

   private:
    friend class Sweeper;
    ListHook hook_;
    Time due_;
  };

  /// Until it is destroyed.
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
      item.look();
    }
  }

 private:
  static constexpr std::chrono::seconds interval{1};

  List<Item, &Item::hook_> items_;
  Time now_;
};

}  // namespace oriel::pools
