// Decides which iterations of the host's progress loop poll Oriel.
#pragma once

#include <algorithm>
#include <atomic>

namespace oriel::mpi {

/// A poll costs as much as several iterations, and keeps the standby thread from its longest
/// sleeps. So the gap between polls grows while they find nothing: it is about a sixteenth of the
/// iterations since a poll last moved a frame. The standby thread serves whatever arrives in a long
/// gap.
///
/// Threads share it with no lock: a lost update only moves a poll.
class PollSchedule {
 public:
  /// Some milliseconds of spinning.
  static constexpr int longest_gap = 1 << 18;

  /// Counts an iteration, and says whether it should poll.
  [[gnu::always_inline]] bool is_due() noexcept {
    const int left = left_.load(std::memory_order_relaxed) - 1;
    left_.store(std::max(left, 0), std::memory_order_relaxed);
    return left < 0;
  }

  void note_traffic() noexcept { plan(0); }
  void note_silence() noexcept {
    const int silence = silence_.load(std::memory_order_relaxed);
    plan(std::min(silence + silence / share + 1, longest_gap * share));
  }

 private:
  static constexpr int share = 16;

  void plan(int silence) noexcept {
    silence_.store(silence, std::memory_order_relaxed);
    left_.store(silence / share, std::memory_order_relaxed);
  }

  std::atomic<int> left_ = 0;     // iterations to skip
  std::atomic<int> silence_ = 0;  // iterations since a poll moved a frame
};

}  // namespace oriel::mpi
