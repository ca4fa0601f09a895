// The descriptor of a completion queue.
#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "base/epoll_set.hpp"
#include "transport/wakeups.hpp"

namespace oriel::dataplane {

/// It is an epoll set. That always holds an eventfd, which is raised while completions wait. While
/// the program's event loop is the only poller, it holds the wires' descriptors too, so that a
/// frame wakes the loop with no other thread in between. All calls need the engine.
class QueueDescriptor {
 public:
  /// Makes the descriptor on first use. Throws `out_of_memory`.
  int get() {
    if (!files_) {
      files_.emplace();
      update();
    }
    return files_->set.get();
  }
  [[nodiscard]] bool exists() const noexcept { return files_.has_value(); }

  void set_has_completions(bool has_completions) noexcept {
    has_completions_ = has_completions;
    if (!is_deferring_) update();
  }
  /// Puts off changes, so that a completion which is made and taken in one call costs no system
  /// call.
  void set_deferring(bool is_deferring) noexcept {
    is_deferring_ = is_deferring;
    if (!is_deferring) update();
  }

  /// Makes no system call if the descriptors are the same as last time. One that the kernel refuses
  /// is left to the standby thread.
  void watch_wires(const transport::Wakeups& wakeups) noexcept {
    if (!files_ || std::ranges::equal(wires_, wakeups.descriptors, {}, {}, &pollfd::fd)) return;
    forget_wires();
    for (const pollfd& wire : wakeups.descriptors) {
      if (files_->set.try_add(wire.fd)) wires_.push_back(wire.fd);
    }
  }
  void forget_wires() noexcept {
    if (!files_) return;
    for (const int wire : wires_) files_->set.remove(wire);
    wires_.clear();
  }

 private:
  struct Files {
    Files() { set.add(event.get()); }

    base::EventFd event;
    base::EpollSet set;
  };

  void update() noexcept {
    if (!files_ || std::exchange(is_raised_, has_completions_) == has_completions_) return;
    is_raised_ ? files_->event.raise() : files_->event.lower();
  }

  std::optional<Files> files_;
  std::vector<int> wires_;
  bool has_completions_ = false;
  bool is_raised_ = false;
  bool is_deferring_ = false;
};

}  // namespace oriel::dataplane
