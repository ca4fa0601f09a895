// Congestion control: how many frames one connection may have in a network that others share.
#pragma once

#include <cstddef>
#include <limits>
#include <optional>

#include "base/basics.hpp"
#include "transport/datagram/loss_recovery.hpp"
#include "transport/datagram/path/cubic.hpp"
#include "transport/datagram/path/delay_control.hpp"
#include "transport/datagram/path/min_rtt.hpp"
#include "transport/datagram/path/pacer.hpp"

namespace oriel::transport {

/// One frame is timed in each round trip, and its ACK ends the round. One of two controllers then
/// sets the window:
///
/// - `DelayControl` on a short path, where a queue of microseconds can be measured and matters. A
///   window below one frame becomes one frame and then a pause. Otherwise nothing is paced.
/// - `Cubic`, with a `Pacer`, on a long path, whose jitter hides such a queue. It also takes over
///   for a while when the queue does not drain however far the window falls: a loss-based flow is
///   filling it, and would starve this one.
class Congestion {
 public:
  static constexpr std::size_t initial_window = 32;
  /// With fewer in flight and no loss, no frame is timed, so small operations cause no extra ACKs.
  static constexpr std::size_t few_frames = 4;

  struct Config {
    std::size_t window = initial_window;
    Duration host_jitter{};                ///< See `drivers::Capabilities`.
    Duration least_rtt = Duration::max();  ///< If known: a sample from before any queue.
    /// So many frames leave as one packet or two. While no more are in flight and the window has
    /// room, none asks for an ACK, which would cost the peer as much as its reply.
    std::size_t gso_frames = 0;
  };

  Congestion(const Config& config, Time now) noexcept;

  /// How many frames may be in flight. Zero during a pause.
  [[nodiscard]] std::size_t limit() const noexcept { return limit_; }
  [[nodiscard]] bool is_paused() const noexcept { return limit_ == 0; }
  [[nodiscard]] bool is_loss_based() const noexcept { return is_loss_based_; }
  /// How many frames the pacer would let go now.
  [[nodiscard]] int tokens() const noexcept {
    return is_loss_based_ ? pacer_.tokens() : std::numeric_limits<int>::max();
  }
  /// How many bulk frames may go now, up to `burst`. It is none rather than a few while ACKs or the
  /// pacer will soon allow more, since a driver pays for each call.
  [[nodiscard]] int bulk_allowance(std::size_t in_flight, int burst) const noexcept;

  /// Comes before the frame joins `window`. `is_full` is whether it is about as long as the path
  /// allows. Returns whether it must ask for an immediate ACK.
  [[nodiscard]] bool on_frame_sent(const SendWindow& window, bool is_full, Time now) noexcept;
  void on_retransmitted(Sequence sequence, Time now) noexcept;
  /// `recovery` has taken this ACK. `resumed_at` is the end of this side's latest gap in polling.
  void on_ack(const FrameHeader& header, const LossRecovery& recovery, Time resumed_at,
              Time now) noexcept;
  void on_findings(const Scoreboard::Findings& findings, const SendWindow& window,
                   Time now) noexcept;
  void on_timeout(Time now) noexcept;
  void on_tick(Time now) noexcept;
  /// When a pause or the pacer will let more frames go. `Time::max()` if neither holds any back.
  [[nodiscard]] Time next_release() const noexcept {
    if (is_paused()) return pause_ends_;
    return is_loss_based_ ? pacer_.next_quantum() : Time::max();
  }

 private:
  struct TimedFrame {
    Sequence sequence;
    bool is_full;
    Time sent_at;
  };
  /// The latest decrease of `cubic_`.
  struct Decrease {
    Cubic before;
    Sequence next;  // the frames from this one on were sent after it
    Time at;
    std::size_t losses;  // it is undone if all of them prove to be reordering
  };

  void decrease_cubic(Sequence next_when_sent, std::size_t losses, const SendWindow& window,
                      Time now) noexcept;
  void end_round(Time now) noexcept;
  void choose_controller(Time now) noexcept;
  void follow_cubic(Time now) noexcept;
  void follow_delay(Time now) noexcept;
  [[nodiscard]] float max_cubic_window() const noexcept;
  [[nodiscard]] float max_delay_window() const noexcept;

  std::size_t gso_frames_;
  std::size_t limit_;
  DelayControl delay_;
  Cubic cubic_;
  Pacer pacer_;
  std::optional<Decrease> decrease_;
  bool is_loss_based_ = false;
  Time competes_until_;
  float carried_ = 0;  // the fractions of a frame that earlier limits left out
  Time pause_ends_;

  // From the peer's latest ACK.
  float credit_ = std::numeric_limits<float>::max();
  float buffer_share_;
  bool is_peer_backlogged_ = false;

  Duration long_path_;
  Duration latest_rtt_{};  // with any delay in the two hosts, as is the next
  Duration previous_rtt_{};
  MinRtt min_rtt_;
  MinRtt min_full_rtt_;

  DelayControl::Round round_;
  std::size_t most_in_flight_ = 0;  // in this round
  bool was_full_ = false;           // the window, in the last one
  std::optional<TimedFrame> timed_;
  unsigned since_ack_request_ = 0;  // frames
  bool has_heard_ = true;           // from the peer, since the last timeout
};

}  // namespace oriel::transport
