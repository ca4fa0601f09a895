// An epoll set that holds the wires' descriptors for a time.
#pragma once

#include <algorithm>
#include <vector>

#include "base/epoll_set.hpp"
#include "transport/wakeups.hpp"

namespace oriel::dataplane {

/// The lists of descriptors start with room for this many, so that a first sleep allocates nothing.
inline constexpr std::size_t most_descriptors_in_a_node = 8;

/// Unlike a list that is given to `ppoll`, it can be changed without waking the thread that sleeps
/// on it.
class WireSet {
 public:
  /// `own` is a member for good. Throws `out_of_memory`.
  explicit WireSet(int own) {
    set_.add(own);
    wires_.reserve(most_descriptors_in_a_node);
  }

  [[nodiscard]] int get() const noexcept { return set_.get(); }

  /// Makes no system call if the descriptors are the same as last time. Returns false if the kernel
  /// has refused any.
  bool watch(const transport::Wakeups& wakeups) {
    if (std::ranges::equal(wires_, wakeups.descriptors, {}, {}, &pollfd::fd)) return true;
    forget();
    for (const pollfd& wire : wakeups.descriptors) {
      if (set_.try_add(wire.fd)) wires_.push_back(wire.fd);
    }
    return wires_.size() == wakeups.descriptors.size();
  }
  void forget() noexcept {
    for (const int wire : wires_) set_.remove(wire);
    wires_.clear();
  }

 private:
  base::EpollSet set_;
  std::vector<int> wires_;
};

}  // namespace oriel::dataplane
