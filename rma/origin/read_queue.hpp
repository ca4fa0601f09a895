// The gets and fetching atomics that one epoch has in flight, and where their replies go.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "base/basics.hpp"

namespace oriel::rma {

/// Answers come in the order of the requests, so they carry no address. The bytes outstanding are
/// bounded, which bounds what the target may have to queue.
class ReadQueue {
 public:
  /// The reply goes to `op` if there is one, or else to `to`, or else nowhere.
  struct Read {
    std::byte* to;
    std::size_t size;
    struct SoftwareOp* op;
  };

  [[nodiscard]] bool empty() const noexcept { return oldest_ == reads_.size(); }
  [[nodiscard]] bool has_room() const noexcept { return outstanding_ < limit_ + (128 << 10); }
  /// Large reads stop sooner, so that small ones can pass them.
  [[nodiscard]] bool has_room_for_bulk() const noexcept { return outstanding_ < limit_; }

  /// On a long path, sets the limit to twice what has lately come in one `least_rtt`, as TCP tunes
  /// its receive window. So most of the replies are on their way, and not queued at the target.
  void fit_to_path(Duration least_rtt, Time now) noexcept {
    const Duration elapsed = now - measured_at_;
    if (elapsed <= least_rtt) return;
    const double per_rtt = static_cast<double>(std::exchange(received_, 0)) *
                           (std::chrono::duration<double>(least_rtt) / elapsed);
    limit_ = std::clamp(static_cast<std::size_t>(2 * per_rtt), least_limit, largest_limit);
    measured_at_ = now;
  }

  /// The bytes asked for since `clear`.
  [[nodiscard]] std::uint64_t asked() const noexcept { return asked_; }

  void push(const Read& read) {
    asked_ += read.size;
    reads_.push_back(read);
    outstanding_ += read.size + cost_of_each;
  }

  /// Takes the next `size` bytes off the oldest read. False if it expects fewer.
  bool take(std::size_t size, Read& taken) noexcept {
    if (empty() || size > reads_[oldest_].size) return false;
    Read& read = reads_[oldest_];
    taken = read;
    if (read.to != nullptr) read.to += size;
    read.size -= size;
    outstanding_ -= size;
    received_ += size;
    if (read.size == 0) pop();
    return true;
  }

  /// Drops the replies to the reads that have no `op`. Returns whether there were any.
  bool discard_answers() noexcept {
    bool any = false;
    for (Read& read : std::span(reads_).subspan(oldest_)) {
      any |= std::exchange(read.to, nullptr) != nullptr;
    }
    return any;
  }
  void clear() noexcept {
    reads_.clear();
    oldest_ = outstanding_ = asked_ = 0;
    limit_ = least_limit;
  }

 private:
  static constexpr std::size_t cost_of_each = 56;
  static constexpr std::size_t least_limit = 192 << 10;
  static constexpr std::size_t largest_limit = 8 << 20;

  void pop() noexcept {
    outstanding_ -= cost_of_each;
    if (2 * ++oldest_ < reads_.size()) return;
    reads_.erase(reads_.begin(), reads_.begin() + static_cast<std::ptrdiff_t>(oldest_));
    oldest_ = 0;
  }

  std::vector<Read> reads_;
  std::size_t oldest_ = 0;
  std::size_t outstanding_ = 0;
  std::uint64_t asked_ = 0;
  std::size_t limit_ = least_limit;
  std::size_t received_ = 0;  // since `measured_at_`
  Time measured_at_;
};

}  // namespace oriel::rma
