// Which of the two wires to a peer work, and which takes the next frame.
#pragma once

#include <array>
#include <optional>

#include "transport/datagram/send_window.hpp"

namespace oriel::transport {

/// While frames are being sent, both rails are pinged in numbered rounds. A rail is down when the
/// other has answered several rounds more. Neither is blamed for a peer that answers on none.
class Rails {
 public:
  /// `wanted`, unless it is down or too narrow.
  [[nodiscard]] Rail prefer(Rail wanted) const noexcept {
    const bool serves = fits_[wanted] && (down_ != wanted || !fits_[other(wanted)]);
    return serves ? wanted : other(wanted);
  }
  static constexpr Rail other(Rail rail) noexcept { return rail ^ 1U; }

  /// Small frames keep to one rail, and so to their order. Bulk goes in stints, which keep a
  /// driver's bursts long, to whichever rail has less on its way.
  [[nodiscard]] Rail choose(std::size_t frame_size, const SendWindow& window) noexcept {
    constexpr unsigned stint = 8;
    if (frame_size < least_max_payload / 2) return prefer(0);
    if (bulk_frames_++ % stint == 0) {
      const std::array flying = window.flying_by_rail();
      const Rail next = other(bulk_rail_);
      if (flying[next] <= flying[bulk_rail_]) bulk_rail_ = next;
    }
    return prefer(bulk_rail_);
  }

  /// Whether the rail's path takes the connection's longest frames.
  void set_fits(Rail rail, bool fits) noexcept { fits_[rail] = fits; }

  void note_sending(Time now) noexcept { busy_until_ = now + std::chrono::milliseconds(50); }
  [[nodiscard]] bool is_busy(Time now) const noexcept { return now < busy_until_; }
  /// The number of a round, if one is due.
  [[nodiscard]] std::optional<Sequence> next_round(Time now) noexcept {
    if (!is_busy(now) || now < next_round_at_) return std::nullopt;
    next_round_at_ = now + std::chrono::milliseconds(4);
    return ++round_;
  }
  void on_answer(Rail rail, Sequence round) noexcept {
    if (precedes(answered_[rail], round) && !precedes(round_, round)) answered_[rail] = round;
    if (down_ == rail && !lags(rail)) down_.reset();
  }
  /// The rail that has just gone down, if one has. This waits for a round's start, since a peer
  /// that was away answers one rail's backlog before the other's.
  std::optional<Rail> judge() noexcept {
    for (const Rail rail : {Rail{0}, Rail{1}}) {
      if (!lags(rail)) continue;
      answered_[rail] = answered_[other(rail)] - rounds_to_fail;  // or the numbers would wrap apart
      if (std::exchange(down_, rail) != rail) return rail;
    }
    return std::nullopt;
  }

 private:
  static constexpr Sequence rounds_to_fail = 4;

  [[nodiscard]] bool lags(Rail rail) const noexcept {
    return !precedes(answered_[other(rail)], answered_[rail] + rounds_to_fail);
  }

  std::array<Sequence, 2> answered_{};
  std::optional<Rail> down_;
  std::array<bool, 2> fits_{true, true};
  Sequence round_ = 0;
  Time next_round_at_;
  Time busy_until_;
  unsigned bulk_frames_ = 0;
  Rail bulk_rail_ = 1;
};

}  // namespace oriel::transport
