// The reads that one access has asked for, and where their answers go.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "pools/basics.hpp"

namespace oriel::rma {

/// Answers come in the order of the requests, so they carry no address. The bytes outstanding are
/// bounded, which bounds what the target may have to queue.
class ReadQueue {
 public:
  [[nodiscard]] bool empty() const noexcept { return oldest_ == reads_.size(); }
  [[nodiscard]] bool has_room() const noexcept { return outstanding_ < std::size_t{320} << 10; }
  /// Large reads stop sooner, so that small ones can pass them.
  [[nodiscard]] bool has_room_for_bulk() const noexcept {
    return outstanding_ < std::size_t{192} << 10;
  }
  [[nodiscard]] std::uint64_t asked() const noexcept { return answered_ + reads_.size() - oldest_; }
  [[nodiscard]] std::uint64_t answered() const noexcept { return answered_; }

  /// A null `to` discards the answer.
  void push(std::byte* to, std::size_t size) {
    reads_.push_back({to, size});
    outstanding_ += size + cost_of_each;
  }

  /// Returns false if `data` is more than the oldest read still lacks.
  bool fill(Bytes data) noexcept {
    if (empty() || data.size() > reads_[oldest_].size) return false;
    Read& read = reads_[oldest_];
    if (read.to != nullptr) {
      copy_bytes(read.to, data);
      read.to += data.size();
    }
    read.size -= data.size();
    outstanding_ -= data.size();
    if (read.size == 0) pop();
    return true;
  }

  void discard_answers() noexcept {
    for (Read& read : reads_) read.to = nullptr;
  }
  void clear() noexcept {
    reads_.clear();
    oldest_ = outstanding_ = 0;
  }

 private:
  static constexpr std::size_t cost_of_each = 56;

  struct Read {
    std::byte* to;
    std::size_t size;
  };

  void pop() noexcept {
    ++answered_;
    outstanding_ -= cost_of_each;
    if (2 * ++oldest_ < reads_.size()) return;
    reads_.erase(reads_.begin(), reads_.begin() + static_cast<std::ptrdiff_t>(oldest_));
    oldest_ = 0;
  }

  std::vector<Read> reads_;
  std::size_t oldest_ = 0;
  std::size_t outstanding_ = 0;
  std::uint64_t answered_ = 0;
};

}  // namespace oriel::rma
