// Puts together the frames that were too long for the path, and came in pieces.
#pragma once

#include <cstdint>
#include <cstring>

#include "pools/fragment_pool.hpp"
#include "transport/wire_format.hpp"

namespace oriel::transport {

/// A frame is retransmitted whole if any piece is lost. The pieces that did arrive are kept, or a
/// frame of many would never cross a lossy path.
class Reassembly {
 public:
  /// Whether the body of a `piece` frame is well formed, and for a frame of at most `max_payload`.
  [[nodiscard]] static bool is_valid(Bytes body, std::size_t max_payload) noexcept {
    const auto* piece = take<Piece>(body);
    if (piece == nullptr || sizeof(FrameHeader) + piece->runs_size > max_payload) return false;
    const std::size_t offset = piece->index * Piece::capacity;
    return piece->runs_size <= Piece::largest_runs && offset < piece->runs_size &&
           body.size() == std::min<std::size_t>(Piece::capacity, piece->runs_size - offset);
  }

  /// Takes a valid piece. If that completes its frame, returns the frame, under the piece's header.
  pools::FragmentPtr add(const FrameHeader& header, Bytes body,
                         pools::FragmentPool& pool) noexcept {
    const Piece& piece = *take<Piece>(body);
    const Sequence sequence = header.sequence;
    pools::Fragment* before = nullptr;
    pools::Fragment* frame = frames_.front();
    std::size_t place = 0;
    for (; frame != nullptr && precedes(state_of(frame).sequence, sequence); ++place) {
      before = std::exchange(frame, frame->next_queued);
    }
    if (frame == nullptr || state_of(frame).sequence != sequence) {
      pools::FragmentPtr fresh =
          place < most_frames ? pool.take_max(pools::Purpose::control) : nullptr;
      if (!fresh) return nullptr;
      const std::size_t pieces = (piece.runs_size + Piece::capacity - 1) / Piece::capacity;
      fresh->resize(sizeof(FrameHeader) + piece.runs_size);
      fresh->emplace_control<Partial>(sequence, ~std::uint64_t{0} >> (64 - pieces));
      frame = fresh.get();
      frames_.insert_after(before, std::move(fresh));
      drop_excess(frame, place);
    }
    if (frame->size() != sizeof(FrameHeader) + piece.runs_size) return nullptr;

    copy_bytes(frame->data() + sizeof(FrameHeader) + piece.index * Piece::capacity, body);
    if ((state_of(frame).missing &= ~(std::uint64_t{1} << piece.index)) != 0) return nullptr;
    write(frame->data(), header);
    return frames_.remove_after(before);
  }

  /// Drops the parts of frames before `expected`, which have since come whole.
  void drop_before(Sequence expected) noexcept {
    while (!frames_.empty() && precedes(state_of(frames_.front()).sequence, expected)) {
      frames_.pop_front();
    }
  }
  void clear() noexcept { frames_.clear(); }

 private:
  /// Only the earliest incomplete frames are kept, which bounds the search and the memory.
  static constexpr std::size_t most_frames = 64;

  struct Partial {
    Sequence sequence;
    std::uint64_t missing;  // a bit for each piece
  };
  static Partial& state_of(pools::Fragment* frame) noexcept { return frame->control<Partial>(); }
  /// `frame` has just been inserted, behind `place` others.
  void drop_excess(pools::Fragment* frame, std::size_t place) noexcept {
    for (; frame->next_queued != nullptr; frame = frame->next_queued) {
      if (++place != most_frames) continue;
      frames_.remove_after(frame);
      return;
    }
  }

  pools::FragmentQueue frames_;  // in order of sequence
};

}  // namespace oriel::transport
