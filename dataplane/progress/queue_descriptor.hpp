// The descriptor of a completion queue.
#pragma once

#include <optional>
#include <utility>

#include "dataplane/progress/wire_set.hpp"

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

  /// A wire that the kernel refuses is left to the standby thread.
  void watch_wires(const transport::Wakeups& wakeups) {
    if (files_) files_->set.watch(wakeups);
  }
  void forget_wires() noexcept {
    if (files_) files_->set.forget();
  }

 private:
  struct Files {
    Files() : set(event.get()) {}

    base::EventFd event;
    WireSet set;
  };

  void update() noexcept {
    if (!files_ || std::exchange(is_raised_, has_completions_) == has_completions_) return;
    is_raised_ ? files_->event.raise() : files_->event.lower();
  }

  std::optional<Files> files_;
  bool has_completions_ = false;
  bool is_raised_ = false;
  bool is_deferring_ = false;
};

}  // namespace oriel::dataplane
