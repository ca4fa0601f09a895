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

class Alarm final : match::Request::Watcher {
 public:
  /// Among the collectives' own messages.
  static constexpr Tag tag = 3;

  Alarm(match::Matcher& matcher, Place place) noexcept : matcher_(matcher), place_(place) {}

  void count_collective() noexcept { ++finished_; }

  /// Why any rank has raised it, or `success`.
  [[nodiscard]] Errc cause();
  /// Why the running or the next collective will never finish, or `success`. One that the alarm's
  /// sender had finished still may: that rank has done its part.
  [[nodiscard]] Errc verdict();
  /// The lost rank, if that is the cause.
  [[nodiscard]] Rank culprit() const noexcept {
    return static_cast<Rank>(earliest_.culprit.value());
  }

  /// Tells every rank, unless some rank has told them as much.
  void raise(Errc why, Rank culprit);
  /// Passes on what it has heard, so that this needs no call from the program.
  void keep_listening() {
    if (listening_ != nullptr) listen();
  }
  /// For good.
  void stop_listening() noexcept;

 private:
  static constexpr std::uint64_t never = std::numeric_limits<std::uint64_t>::max();

  struct Notice {
    transport::Le64 finished;  // how many collectives its sender had
    transport::Le32 culprit;
    std::uint8_t cause;
  };

  void on_done() noexcept override { matcher_.stir(); }
  void listen();
  void pass_on();
  void tell(Rank rank);

  match::Matcher& matcher_;
  Place place_;
  match::Request* listening_ = nullptr;
  Notice heard_{};
  Notice earliest_{never, 0, 0};
  std::uint64_t finished_ = 0;
};

}  // namespace oriel::collective
