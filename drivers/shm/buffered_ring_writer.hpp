// A ring writer that is never full: frames that do not fit wait on the heap, in order.
#pragma once

#include <cstdint>
#include <list>
#include <vector>

#include "drivers/shm/ring.hpp"

namespace oriel::drivers::shm {

class BufferedRingWriter {
 public:
  explicit BufferedRingWriter(Ring& ring) : out_(ring) {}

  /// Whether the next frame would go straight to the ring. Only then may the caller use `ring`.
  [[nodiscard]] bool is_clear() noexcept { return waiting_.empty() && out_.has_room(); }
  RingWriter& ring() noexcept { return out_; }
  [[nodiscard]] std::size_t waiting_bytes() const noexcept { return waiting_bytes_; }
  /// The cell number that the last frame has, or will have.
  [[nodiscard]] std::uint64_t written() const noexcept { return out_.written() + waiting_.size(); }

  /// `fill(start)` writes a frame of at most `most` bytes, and returns its end.
  template <class Fill>
  void write(std::size_t most, Fill fill) {
    if (is_clear()) [[likely]] {
      std::byte* start = out_.frame();
      return out_.publish(fill(start) - start);
    }
    std::vector<std::byte>& frame = waiting_.emplace_back(most);
    frame.resize(fill(frame.data()) - frame.data());
    waiting_bytes_ += frame.capacity() + cost_of_each;
  }

  /// Moves waiting frames to the ring, and returns whether there was room for any.
  bool drain() noexcept {
    if (waiting_.empty()) [[likely]]
      return false;
    const std::size_t before = waiting_.size();
    for (; !waiting_.empty() && out_.has_room(); waiting_.pop_front()) {
      copy_bytes(out_.frame(), waiting_.front());
      out_.publish(waiting_.front().size());
      waiting_bytes_ -= waiting_.front().capacity() + cost_of_each;
    }
    if (!waiting_.empty()) out_.await_reader();
    return waiting_.size() != before;
  }

 private:
  static constexpr std::size_t cost_of_each = 64;

  RingWriter out_;
  std::list<std::vector<std::byte>> waiting_;  // a deque's index could outgrow the heap reserve
  std::size_t waiting_bytes_ = 0;
};

}  // namespace oriel::drivers::shm
