// The frames sent to one peer and not yet acknowledged, and which of them seem lost.
#pragma once

#include <array>
#include <cstdint>

#include "pools/fragment.hpp"
#include "transport/wire_format.hpp"

namespace oriel::transport {

class SendWindow {
  using Delivery = pools::Delivery;

 public:
  [[nodiscard]] Sequence next() const noexcept { return next_; }
  [[nodiscard]] std::size_t in_flight() const noexcept { return next_ - oldest_; }
  /// Those of them that may still be in the network.
  [[nodiscard]] std::size_t flying() const noexcept { return in_flight() - grounded_; }
  [[nodiscard]] bool has_lost() const noexcept { return lost_ != 0; }
  [[nodiscard]] bool is_acknowledged(Sequence sequence) const noexcept {
    return sequence - oldest_ >= in_flight();
  }

  [[nodiscard]] std::array<std::size_t, 2> flying_by_rail() const noexcept {
    std::array<std::size_t, 2> counts{};
    for (const auto* frame = frames_.front(); frame != nullptr; frame = frame->next_queued) {
      if (frame->delivery == Delivery::flying) ++counts[frame->rail];
    }
    return counts;
  }

  /// Keeps the frame numbered `next()`.
  void push(pools::FragmentPtr frame, Rail rail) noexcept {
    frame->rail = rail;
    frame->sequence = next_++;
    frame->sent_before = next_;
    frame->delivery = Delivery::flying;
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
    for (; oldest_ != acknowledged; ++oldest_) {
      if (grounded_ != 0) [[unlikely]]
        mark(*frames_.front(), Delivery::flying);
      frames_.pop_front();
    }
    return advanced;
  }

  /// Notes which frames after the oldest have arrived. A missing one is lost once a frame on its
  /// rail has overtaken it by three; returns how many more are. `sack` is not zero.
  std::size_t on_sack(std::uint64_t sack) noexcept {
    constexpr Sequence tolerated_reordering = 2;
    const auto reach = static_cast<Sequence>(std::bit_width(sack));
    std::array newest{oldest_, oldest_};
    for (auto* frame = frames_.front(); frame != nullptr && frame->sequence - oldest_ <= reach;
         frame = frame->next_queued) {
      const Sequence place = frame->sequence - oldest_;
      if (place == 0 || ((sack >> (place - 1)) & 1) == 0) continue;
      mark(*frame, Delivery::arrived);
      newest[frame->rail] = frame->sequence;
    }
    std::size_t count = 0;
    for (auto* frame = frames_.front(); frame != nullptr && frame->sequence - oldest_ < reach;
         frame = frame->next_queued) {
      if (frame->delivery != Delivery::arrived && frame->delivery != Delivery::lost &&
          !precedes(newest[frame->rail], frame->sent_before + tolerated_reordering)) {
        mark(*frame, Delivery::lost);
        ++count;
      }
    }
    return count;
  }

  void lose_rail(Rail rail) noexcept {
    for (pools::Fragment* frame = frames_.front(); frame != nullptr; frame = frame->next_queued) {
      if (frame->rail == rail && frame->delivery != Delivery::arrived) mark(*frame, Delivery::lost);
    }
  }

  /// After a silence, takes for lost the frames known to be missing, and the last one that the peer
  /// can report on. The answer to that one exposes any others, so a peer that was merely slow costs
  /// one frame and not a window.
  void time_out() noexcept {
    Sequence last = oldest_;
    Sequence known_until = oldest_;
    for (pools::Fragment* frame = frames_.front();
         frame != nullptr && frame->sequence - oldest_ <= sack_bits; frame = frame->next_queued) {
      last = frame->sequence;
      if (frame->delivery == Delivery::arrived) known_until = last;
    }
    for (pools::Fragment* frame = frames_.front(); frame != nullptr; frame = frame->next_queued) {
      if (frame->delivery == Delivery::arrived || frame->delivery == Delivery::lost) continue;
      const bool is_lost = frame->sequence == last || precedes(frame->sequence, known_until);
      mark(*frame, is_lost ? Delivery::lost : Delivery::overdue);
    }
    // All have arrived, and the acknowledgement that said so in full was lost.
    if (lost_ == 0) mark(*frames_.front(), Delivery::lost);
  }

  /// The oldest lost frame after `previous`, or of all. There is one. It counts as sent again.
  pools::Fragment& take_lost(const pools::Fragment* previous) noexcept {
    pools::Fragment* frame = previous != nullptr ? previous->next_queued : frames_.front();
    while (frame->delivery != Delivery::lost) frame = frame->next_queued;
    mark(*frame, Delivery::flying);
    frame->sent_before = next_;
    return *frame;
  }

  /// Calls `visit` for each frame that has memory attached, oldest first.
  template <class Visit>
  void for_each_attached(Visit visit) {
    for (pools::Fragment* frame = frames_.front(); frame != nullptr; frame = frame->next_queued) {
      if (frame->attached_size != 0) visit(*frame);
    }
  }

  /// Likewise, for `owner`'s memory alone.
  template <class Visit>
  void for_each_attached(const void* owner, Visit visit) {
    for_each_attached([&](pools::Fragment& frame) {
      if (frame.owner == owner) visit(frame);
    });
  }

  void reset() noexcept {
    frames_.clear();
    oldest_ = next_ = first_sequence;
    grounded_ = lost_ = 0;
  }

 private:
  void mark(pools::Fragment& frame, Delivery now) noexcept {
    const Delivery before = std::exchange(frame.delivery, now);
    grounded_ += int{now != Delivery::flying} - int{before != Delivery::flying};
    lost_ += int{now == Delivery::lost} - int{before == Delivery::lost};
  }

  pools::FragmentQueue frames_;
  Sequence oldest_ = first_sequence;
  Sequence next_ = first_sequence;
  int grounded_ = 0;
  int lost_ = 0;
};

}  // namespace oriel::transport
