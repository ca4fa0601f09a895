// Buffers the frames that arrive out of order, until the gap before them is filled.
#pragma once

#include <cstdint>

#include "pools/fragment.hpp"
#include "transport/wire_format.hpp"

namespace oriel::transport {

class ReorderQueue {
 public:
  /// The cumulative ACK: every frame before this one has been delivered.
  [[nodiscard]] Sequence expected() const noexcept { return expected_; }
  [[nodiscard]] bool empty() const noexcept { return frames_.empty(); }

  /// Buffers a frame that follows `expected()`. Returns false for a duplicate.
  bool insert(Sequence sequence, pools::FragmentPtr frame) noexcept {
    pools::Fragment* before = frames_.back();
    if (before != nullptr && !precedes(sequence_of(before), sequence)) {
      before = nullptr;
      for (auto* kept = frames_.front(); !precedes(sequence, sequence_of(kept));
           kept = kept->next_queued) {
        if (sequence_of(kept) == sequence) return false;
        before = kept;
      }
    }
    frame->emplace_control<Sequence>(sequence);
    frames_.insert_after(before, std::move(frame));
    return true;
  }

  /// Counts the expected frame as delivered, and returns its successor if that is buffered.
  pools::FragmentPtr advance() noexcept {
    ++expected_;
    return !empty() && sequence_of(frames_.front()) == expected_ ? frames_.pop_front() : nullptr;
  }

  /// The bitmap for `FrameHeader::sack`.
  [[nodiscard]] std::uint64_t sack() const noexcept {
    std::uint64_t bits = 0;
    for (auto* kept = frames_.front(); kept != nullptr; kept = kept->next_queued) {
      const Sequence bit = sequence_of(kept) - expected_ - 1;
      if (bit >= sack_bits) break;
      bits |= std::uint64_t{1} << bit;
    }
    return bits;
  }

  void drop_buffered() noexcept { frames_.clear(); }
  void reset() noexcept {
    drop_buffered();
    expected_ = first_sequence;
  }

 private:
  static Sequence sequence_of(pools::Fragment* frame) noexcept {
    return frame->control<Sequence>();
  }

  pools::FragmentQueue frames_;  // in order of sequence
  Sequence expected_ = first_sequence;
};

}  // namespace oriel::transport
