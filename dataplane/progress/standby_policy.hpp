// When the standby thread should start to sleep on the wires.
#pragma once

#include <utility>

#include "dataplane/progress/backoff.hpp"

namespace oriel::dataplane {

/// Watching the wires serves a peer at once, but the program pays to end the watch when it returns.
/// So the standby watches as soon as the program has been away for one nap, unless the program's
/// last absence was short and no frame came in it. Then it only naps and polls for a while longer.
class StandbyPolicy {
 public:
  static constexpr Duration short_absence = std::chrono::milliseconds(4);

  explicit StandbyPolicy(Time now) noexcept : last_call_(now), last_frame_(now) {}

  /// The program has called since the standby last looked.
  void note_call(Time now) noexcept {
    if (std::exchange(is_away_, false))
      is_patient_ = now - last_call_ < short_absence && last_frame_ <= last_call_;
    last_call_ = now;
  }
  /// It has not.
  void note_absence() noexcept { is_away_ = true; }
  /// The standby has received a frame.
  void note_frame(Time now) noexcept { last_frame_ = now; }

  [[nodiscard]] bool should_watch(Time now) const noexcept {
    return is_away_ &&
           (!is_patient_ || last_frame_ > last_call_ || now - last_call_ >= short_absence);
  }
  [[nodiscard]] Duration idle_time(Time now) const noexcept {
    return now - std::max(last_call_, last_frame_);
  }

 private:
  Time last_call_;
  Time last_frame_;
  bool is_away_ = false;
  bool is_patient_ = false;
};

}  // namespace oriel::dataplane
