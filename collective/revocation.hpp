// How a rank that has dropped out of a group's collectives keeps the others from waiting for it.
#pragma once

#include <limits>

#include "collective/algorithms/schedule.hpp"
#include "collective/call.hpp"
#include "collective/notice_channel.hpp"

namespace oriel::collective {

/// Whether the peer that a call names is to blame for this error.
constexpr bool is_loss(Errc cause) noexcept {
  return cause == Errc::peer_lost || cause == Errc::peer_unreachable || cause == Errc::link_failed;
}

class Revocation {
 public:
  Revocation(match::Matcher& matcher, GroupMembership place) noexcept
      : notices_(matcher), membership_(place) {}

  void count_collective() noexcept { ++finished_; }

  /// Why any rank has raised it, or `success`.
  [[nodiscard]] Errc cause();
  /// Why the running or the next collective will never finish, or `success`. One that the alarm's
  /// sender had finished still may: that rank has done its part.
  [[nodiscard]] Errc failure();
  /// The lost rank, if that is the cause.
  [[nodiscard]] Rank failed_rank() const noexcept {
    return static_cast<Rank>(earliest_.failed_rank.value());
  }
  /// The calls that differed, if that is the cause.
  [[nodiscard]] std::optional<Mismatch> mismatch() const noexcept {
    return earliest_.has_mismatch != 0 ? std::optional(earliest_.mismatch) : std::nullopt;
  }

  /// Whether this rank has finished a collective in which, it turns out, the calls differed.
  [[nodiscard]] bool has_passed_mismatch() const noexcept {
    return earliest_.has_mismatch != 0 && finished_ > earliest_.finished;
  }

  // These tell every rank, unless some rank has told them as much. They return whether they did.

  bool revoke(Errc why, Rank failed_rank);
  /// The ranks differed in the group's collective number `position`, counted from 0.
  bool revoke(std::uint64_t position, const Mismatch& mismatch);
  /// They differ in the running or the next one.
  bool revoke(const Mismatch& mismatch) { return revoke(finished_, mismatch); }

  /// Passes on what it has heard, so that this needs no call from the program.
  void keep_listening() {
    if (notices_.is_listening()) listen();
  }
  /// For good.
  void stop_listening() noexcept { notices_.stop(); }

 private:
  static constexpr std::uint64_t never = std::numeric_limits<std::uint64_t>::max();

  struct Notice {
    transport::Le64 finished;  // how many collectives can still finish
    transport::Le32 failed_rank;
    std::uint8_t cause;
    std::uint8_t has_mismatch = 0;
    Mismatch mismatch{};
  };
  static_assert(sizeof(Notice) == 54);

  void listen();
  void pass_on(const Notice& notice);
  bool tell_all(const Notice& notice);

  NoticeChannel<Notice, revocation_tag> notices_;
  GroupMembership membership_;
  Notice earliest_{never, 0, 0};
  std::uint64_t finished_ = 0;
};

}  // namespace oriel::collective
