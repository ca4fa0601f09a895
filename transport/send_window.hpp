// The frames sent to one peer and not yet acknowledged, and which of them seem lost.
#pragma once

#include <cstdint>

#include "pools/fragment.hpp"
#include "transport/wire_format.hpp"

namespace oriel::transport {

class SendWindow {
 public:
  [[nodiscard]] Sequence next() const noexcept { return next_; }
  [[nodiscard]] std::size_t in_flight() const noexcept { return next_ - oldest_; }
  [[nodiscard]] bool is_acknowledged(Sequence sequence) const noexcept {
    return sequence - oldest_ >= in_flight();
  }

  /// Keeps the frame numbered `next()`.
  void push(pools::FragmentPtr frame) noexcept {
    frame->sequence = next_++;
    frame->sent_before = next_;
    frame->selectively_acknowledged = false;
    frames_.push_back(std::move(frame));
  }

  /// Whether `acknowledged` is neither stale nor beyond what was sent.
  [[nodiscard]] bool expects(Sequence acknowledged) const noexcept {
    return acknowledged - oldest_ <= in_flight();
  }

  /// Frees the frames before `acknowledged`, which must be expected. Returns whether there were
  /// any.
  bool acknowledge(Sequence acknowledged) noexcept {
    const bool advanced = acknowledged != oldest_;
    for (; oldest_ != acknowledged; ++oldest_) frames_.pop_front();
    return advanced;
  }

  /// Notes which frames after the oldest have arrived, and calls `resend` for each missing one that
  /// three later frames have overtaken. `selective` is not zero.
  template <class Resend>
  void acknowledge_selectively(std::uint64_t selective, Resend resend) {
    constexpr Sequence tolerated_reordering = 2;
    const Sequence newest = oldest_ + static_cast<Sequence>(std::bit_width(selective));
    for (pools::Fragment* frame = frames_.front();
         frame != nullptr && !precedes(newest, frame->sequence); frame = frame->next_queued) {
      const Sequence place = frame->sequence - oldest_;
      if (place > 0 && ((selective >> (place - 1)) & 1) != 0) {
        frame->selectively_acknowledged = true;
      } else if (!frame->selectively_acknowledged &&
                 !precedes(newest, frame->sent_before + tolerated_reordering)) {
        send_again(*frame, resend);
      }
    }
  }

  /// After a silence, calls `resend` for each frame known to be missing and for the last one that
  /// the peer can report on. The answer to that probe exposes any others, so a peer that was merely
  /// slow costs one frame and not a window.
  template <class Resend>
  void time_out(Resend resend) {
    const auto reach = [&](pools::Fragment* frame) {
      return frame != nullptr && frame->sequence - oldest_ <= selective_reach;
    };
    pools::Fragment* last = frames_.front();
    Sequence known_until = oldest_;
    for (pools::Fragment* frame = last; reach(frame); frame = frame->next_queued) {
      last = frame;
      if (frame->selectively_acknowledged) known_until = frame->sequence;
    }
    for (pools::Fragment* frame = frames_.front(); reach(frame); frame = frame->next_queued) {
      if (!frame->selectively_acknowledged &&
          (frame == last || precedes(frame->sequence, known_until))) {
        send_again(*frame, resend);
      }
    }
  }

  /// Calls `visit` for each frame that has memory attached, oldest first.
  template <class Visit>
  void for_each_attached(Visit visit) {
    for (pools::Fragment* frame = frames_.front(); frame != nullptr; frame = frame->next_queued) {
      if (frame->attached_size != 0) visit(*frame);
    }
  }

  /// Likewise, for `borrower`'s memory alone.
  template <class Visit>
  void for_each_attached(const void* borrower, Visit visit) {
    for_each_attached([&](pools::Fragment& frame) {
      if (frame.borrower == borrower) visit(frame);
    });
  }

  void reset() noexcept {
    frames_.clear();
    oldest_ = next_ = first_sequence;
  }

 private:
  template <class Resend>
  void send_again(pools::Fragment& frame, Resend& resend) {
    frame.sent_before = next_;
    resend(frame);
  }

  pools::FragmentQueue frames_;
  Sequence oldest_ = first_sequence;
  Sequence next_ = first_sequence;
};

}  // namespace oriel::transport
