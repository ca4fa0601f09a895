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
    sacked,  ///< It has arrived, but an earlier frame has not.
    lost,    ///< It waits to be retransmitted.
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
  [[nodiscard]] std::size_t size() const noexcept { return contents.size + contents.attached_size; }

  Contents contents;
  Sequence sequence;
  Status status;
  Rail rail;  ///< The rail of its latest transmission.
};

class SendWindow {
  using Status = SentFrame::Status;

 public:
  /// The sequence number of the next new frame.
  [[nodiscard]] Sequence next() const noexcept { return next_; }
  [[nodiscard]] Sequence oldest() const noexcept { return oldest_; }
  /// How many frames the cumulative ACK has yet to cover. Flow control limits this.
  [[nodiscard]] std::size_t outstanding() const noexcept { return next_ - oldest_; }
  /// How many of those may still be in the network. Congestion control limits this.
  [[nodiscard]] std::size_t in_flight() const noexcept { return in_flight_[0] + in_flight_[1]; }
  [[nodiscard]] std::size_t in_flight(Rail rail) const noexcept { return in_flight_[rail]; }
  [[nodiscard]] bool has_lost() const noexcept { return lost_ != 0; }
  [[nodiscard]] bool is_acknowledged(Sequence sequence) const noexcept {
    return sequence - oldest_ >= outstanding();
  }
  /// Whether a cumulative ACK is neither stale nor beyond what was sent.
  [[nodiscard]] bool is_valid_ack(Sequence acknowledged) const noexcept {
    return acknowledged - oldest_ <= outstanding();
  }

  /// Keeps `buffer`, which holds the frame numbered `next()`, until it is acknowledged.
  const SentFrame& push(pools::FragmentPtr buffer, Rail rail,
                        const SentFrame::Contents& contents = {}) noexcept {
    buffer->emplace_control<SentFrame>(contents, next_++, Status::in_flight, rail);
    frames_.push_back(std::move(buffer));
    ++in_flight_[rail];
    return frames_.back()->control<SentFrame>();
  }

  /// Frees the frames before a valid cumulative ACK. Returns whether there were any.
  bool acknowledge(Sequence acknowledged) noexcept {
    const bool advanced = acknowledged != oldest_;
    for (; oldest_ != acknowledged; ++oldest_) {
      count(frames_.front()->control<SentFrame>(), -1);
      frames_.pop_front();
    }
    return advanced;
  }

  // For the `Scoreboard`.

  /// An outstanding frame. It takes a step for each older one.
  [[nodiscard]] SentFrame* find(Sequence sequence) const noexcept {
    SentFrame* frame = first();
    while (frame->sequence != sequence) frame = after(*frame);
    return frame;
  }
  static SentFrame* after(const SentFrame& frame) noexcept {
    return in(pools::Fragment::holding(&frame).next_queued);
  }
  /// A frame's rail may change only while it is lost.
  void set_status(SentFrame& frame, Status status) noexcept {
    count(frame, -1);
    frame.status = status;
    count(frame, 1);
  }

  /// Calls `visit` for each frame that has user memory attached, oldest first.
  template <class Visit>
  void for_each_attached(Visit visit) {
    for (SentFrame* frame = first(); frame != nullptr; frame = after(*frame)) {
      if (frame->contents.attached_size != 0) visit(*frame);
    }
  }

  void reset() noexcept {
    frames_.clear();
    oldest_ = next_ = first_sequence;
    in_flight_ = {};
    lost_ = 0;
  }

 private:
  static SentFrame* in(pools::Fragment* buffer) noexcept {
    return buffer != nullptr ? &buffer->control<SentFrame>() : nullptr;
  }
  [[nodiscard]] SentFrame* first() const noexcept { return in(frames_.front()); }
  void count(const SentFrame& frame, int change) noexcept {
    if (frame.status == Status::in_flight) [[likely]] {
      in_flight_[frame.rail] = static_cast<std::uint16_t>(in_flight_[frame.rail] + change);
    } else if (frame.status == Status::lost) {
      lost_ += change;
    }
  }

  pools::FragmentQueue frames_;
  Sequence oldest_ = first_sequence;
  Sequence next_ = first_sequence;
  std::array<std::uint16_t, 2> in_flight_{};  // by rail; the credit has 16 bits too
  int lost_ = 0;
};

}  // namespace oriel::transport
