// Puts one peer's frames back in order, and recognises duplicates.
#pragma once

#include <cstdint>

#include "pools/fragment.hpp"
#include "transport/wire_format.hpp"

namespace oriel::transport {

class ReorderQueue {
 public:
  /// Every frame before this one has been delivered.
  [[nodiscard]] Sequence expected() const noexcept { return expected_; }
  [[nodiscard]] bool empty() const noexcept { return early_.empty(); }

  /// Keeps a frame that follows `expected()`. Returns false if it is here already.
  bool insert(Sequence sequence, pools::FragmentPtr frame) noexcept {
    pools::Fragment* before = early_.back();
    if (before != nullptr && !precedes(before->sequence, sequence)) {
      before = nullptr;
      for (auto* kept = early_.front(); !precedes(sequence, kept->sequence);
           kept = kept->next_queued) {
        if (kept->sequence == sequence) return false;
        before = kept;
      }
    }
    frame->sequence = sequence;
    early_.insert_after(before, std::move(frame));
    return true;
  }

  /// Counts the expected frame as delivered, and returns the next one if it came early.
  pools::FragmentPtr advance() noexcept {
    ++expected_;
    return !early_.empty() && early_.front()->sequence == expected_ ? early_.pop_front() : nullptr;
  }

  /// The header's `sack` field.
  [[nodiscard]] std::uint64_t sack() const noexcept {
    std::uint64_t bits = 0;
    for (const auto* kept = early_.front(); kept != nullptr; kept = kept->next_queued) {
      const Sequence bit = kept->sequence - expected_ - 1;
      if (bit >= sack_bits) break;
      bits |= std::uint64_t{1} << bit;
    }
    return bits;
  }

  void reset() noexcept {
    early_.clear();
    expected_ = first_sequence;
  }

 private:
  pools::FragmentQueue early_;
  Sequence expected_ = first_sequence;
};

}  // namespace oriel::transport
