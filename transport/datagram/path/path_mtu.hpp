// Finds the longest frame that reaches the peer, by probing. It takes no notice of ICMP.
#pragma once

#include <cstdint>
#include <optional>

#include "base/basics.hpp"
#include "transport/wire_format.hpp"

namespace oriel::transport {

/// Packetization layer path MTU discovery (RFC 8899), for one direction of a connection.
///
/// Frames start at the *ceiling*, which both interfaces take, so a healthy path sees no probe. When
/// long frames are lost, their size is put to the test. If it fails, frames fall to
/// `least_max_payload`, and a search raises them again: it tries the ceiling, then one byte more
/// than works, and then bisects. Below the ceiling, the search repeats at growing intervals.
///
/// A size is tested in *rounds*. Each rail carries a probe of that size and then a short one. The
/// size is good once the long probe is answered on every rail that answers at all, and bad after
/// three rounds in which only the short one was. So neither a dead rail nor a peer that has stopped
/// polling counts against it.
class PathMtu {
 public:
  /// The probes to send on each rail. Their answers repeat these numbers.
  struct Round {
    std::size_t size;  ///< Of the long probe. Zero if only the short one is to go.
    Sequence long_probe;
    Sequence short_probe;
  };

  void start(std::size_t ceiling) noexcept;

  /// The longest frame to send.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  /// Whether a test is under way, which needs `on_tick` even if nothing else does.
  [[nodiscard]] bool is_probing() const noexcept { return candidate_ != 0; }
  /// Whether `on_tick` has anything to do, now or later.
  [[nodiscard]] bool is_unsettled() const noexcept { return is_probing() || size_ != ceiling_; }
  [[nodiscard]] Time next_timeout() const noexcept {
    if (!is_probing()) return Time::max();
    return is_round_open_ ? round_ends_ : Time();
  }

  /// A frame of this size has been lost, or has timed out.
  void on_lost(std::size_t frame_size, Time now) noexcept;
  void on_answer(Sequence probe, Rail rail, Time now) noexcept;
  /// May change `size`. A test starts, or waits for a silent peer, only while `is_sending`.
  [[nodiscard]] std::optional<Round> on_tick(bool is_sending, Time now) noexcept;

 private:
  void test(std::size_t candidate) noexcept;
  void judge_round(Time now) noexcept;
  void on_verdict(bool is_good, Time now) noexcept;

  Time round_started_;
  Time round_ends_;  // between tests, the time until which a loss starts none
  Time next_search_;
  std::uint16_t ceiling_ = least_max_payload;
  std::uint16_t size_ = least_max_payload;
  std::uint16_t candidate_ = 0;  // the size under test
  std::uint16_t too_long_ = 0;   // the least size that this search has found bad
  std::uint8_t round_ = 0;
  std::uint8_t long_answers_ = 0;  // a bit for each rail
  std::uint8_t short_answers_ = 0;
  std::uint8_t strikes_ = 0;
  std::uint8_t silences_ = 0;  // rounds of this test that had no answer
  std::uint8_t searches_ = 0;  // since the size last fell
  bool is_round_open_ = false;
  bool is_peer_silent_ = false;  // so this round has no long probe
};

}  // namespace oriel::transport
