// The retransmission queue: the frames that one peer has not acknowledged, and which seem lost.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "pools/fragment.hpp"
#include "transport/wire_format.hpp"

namespace oriel::transport {

/// What the sender knows of an unacknowledged frame. It lives in the control block of the fragment
/// that keeps the frame's bytes, so the window needs no memory of its own and has no size limit.
struct SentFrame {
  enum class Status : std::uint8_t {
    in_flight,
    sacked,   ///< It has arrived, but an earlier frame has not.
    overdue,  ///< A timeout has passed: it has left the network, whether or not it arrived.
    lost,     ///< It waits to be retransmitted.
  };
  struct Contents {
    const std::byte* attached;  ///< Zero-copy user memory that follows the fragment's own bytes.
    const void* owner;          ///< The stream that attached it.
    std::uint16_t attached_size;
    std::uint16_t size;  ///< Of the fragment's own bytes, with the `FrameHeader`.
  };

  [[nodiscard]] Bytes own_bytes() const noexcept {
    return {pools::Fragment::holding(this).after_headroom(), contents.size};
  }
  [[nodiscard]] Bytes attached() const noexcept {
    return {contents.attached, contents.attached_size};
  }

  Contents contents;
  Sequence sequence;
  Sequence next_when_sent;  ///< `SendWindow::next` just after its latest transmission.
  Status status;
  Rail rail;  ///< The rail of its latest transmission.
};

class SendWindow {
  using Status = SentFrame::Status;

 public:
  /// The sequence number of the next new frame.
  [[nodiscard]] Sequence next() const noexcept { return next_; }
  /// How many frames the cumulative ACK has yet to cover. Flow control limits this.
  [[nodiscard]] std::size_t outstanding() const noexcept { return next_ - oldest_; }
  /// How many of those may still be in the network. Congestion control limits this.
  [[nodiscard]] std::size_t in_flight() const noexcept { return outstanding() - not_in_flight_; }
  [[nodiscard]] std::array<std::size_t, 2> in_flight_by_rail() const noexcept;
  [[nodiscard]] bool has_lost() const noexcept { return lost_ != 0; }
  [[nodiscard]] bool is_acknowledged(Sequence sequence) const noexcept {
    return sequence - oldest_ >= outstanding();
  }
  /// Whether a cumulative ACK is neither stale nor beyond what was sent.
  [[nodiscard]] bool is_valid_ack(Sequence acknowledged) const noexcept {
    return acknowledged - oldest_ <= outstanding();
  }

  /// Keeps `buffer`, which holds the frame numbered `next()`, until it is acknowledged.
  void push(pools::FragmentPtr buffer, Rail rail,
            const SentFrame::Contents& contents = {}) noexcept {
    const Sequence sequence = next_++;
    buffer->emplace_control<SentFrame>(contents, sequence, next_, Status::in_flight, rail);
    frames_.push_back(std::move(buffer));
  }

  /// Frees the frames before a valid cumulative ACK. Returns whether there were any.
  bool acknowledge(Sequence acknowledged) noexcept {
    const bool advanced = acknowledged != oldest_;
    for (; oldest_ != acknowledged; ++oldest_) {
      if (not_in_flight_ != 0) [[unlikely]]
        set_status(frames_.front()->control<SentFrame>(), Status::in_flight);  // out of the counts
      frames_.pop_front();
    }
    return advanced;
  }

  /// Takes the non-zero SACK bitmap that came with the latest cumulative ACK, and returns how many
  /// more frames it shows to be lost.
  std::size_t on_sack(std::uint64_t sack) noexcept;
  /// Marks frames lost after a retransmission timeout: at least one, so the window must have one.
  void on_timeout() noexcept;
  /// Marks as lost all that was last sent on `rail` and is not known to have arrived.
  void lose_rail(Rail rail) noexcept;

  /// The oldest lost frame after `previous`, or of all if that is null. There must be one. It
  /// counts as in flight again, so the caller must retransmit it.
  SentFrame& take_lost(const SentFrame* previous) noexcept;

  /// Calls `visit` for each frame that has user memory attached, oldest first.
  template <class Visit>
  void for_each_attached(Visit visit) {
    for (SentFrame* frame = first(); frame != nullptr; frame = after(*frame)) {
      if (frame->contents.attached_size != 0) visit(*frame);
    }
  }

  void reset() noexcept;

 private:
  static SentFrame* in(pools::Fragment* buffer) noexcept {
    return buffer != nullptr ? &buffer->control<SentFrame>() : nullptr;
  }
  static SentFrame* after(const SentFrame& frame) noexcept {
    return in(pools::Fragment::holding(&frame).next_queued);
  }
  [[nodiscard]] SentFrame* first() const noexcept { return in(frames_.front()); }

  void set_status(SentFrame& frame, Status status) noexcept {
    const Status before = std::exchange(frame.status, status);
    not_in_flight_ += int{status != Status::in_flight} - int{before != Status::in_flight};
    lost_ += int{status == Status::lost} - int{before == Status::lost};
  }

  pools::FragmentQueue frames_;
  Sequence oldest_ = first_sequence;
  Sequence next_ = first_sequence;
  int not_in_flight_ = 0;
  int lost_ = 0;
};

}  // namespace oriel::transport
