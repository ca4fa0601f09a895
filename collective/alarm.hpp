// How a rank that has dropped out of a group's collectives keeps the others from waiting for it.
#pragma once

#include <limits>

#include "collective/schedule.hpp"
#include "match/matcher.hpp"

namespace oriel::collective {

/// Whether the peer that a call names is to blame for this error.
constexpr bool is_loss(Errc cause) noexcept {
  return cause == Errc::peer_lost || cause == Errc::peer_unreachable || cause == Errc::link_failed;
}

class Alarm {
 public:
  /// Among the collectives' own messages.
  static constexpr Tag tag = 3;

  explicit Alarm(match::Matcher& matcher) noexcept : matcher_(matcher) {}

  void count_collective() noexcept { ++finished_; }

  /// Whether any rank has raised it.
  [[nodiscard]] bool has_rung() {
    listen();
    return earliest_.finished != never;
  }
  /// Why the running or the next collective will never finish, or `success`. One that the alarm's
  /// sender had finished still may: that rank has done its part.
  [[nodiscard]] Errc verdict();
  /// The lost rank, if that is the verdict.
  [[nodiscard]] Rank culprit() const noexcept {
    return static_cast<Rank>(earliest_.culprit.value());
  }

  /// Tells every rank, unless some rank has told them as much.
  void raise(Place place, Errc cause, Rank culprit);
  /// For good.
  void stop_listening() noexcept;

 private:
  static constexpr std::uint64_t never = std::numeric_limits<std::uint64_t>::max();

  struct Notice {
    transport::Le64 finished;  // how many collectives its sender had
    transport::Le32 culprit;
    std::uint8_t cause;
  };

  void listen();

  match::Matcher& matcher_;
  match::Request* listening_ = nullptr;
  Notice heard_{};
  Notice earliest_{never, 0, 0};
  std::uint64_t finished_ = 0;
};

}  // namespace oriel::collective
