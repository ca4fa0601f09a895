// Revokes a group's collectives, as ULFM's `MPI_Comm_revoke` does, so that no rank waits for one
// that has given up.
#pragma once

#include <limits>

#include "collective/algorithms/topology.hpp"
#include "collective/call.hpp"
#include "collective/notice_channel.hpp"

namespace oriel::collective {

/// Whether the error means that a peer, or the way to it, has been lost.
constexpr bool is_loss(Errc cause) noexcept {
  return cause == Errc::peer_lost || cause == Errc::peer_unreachable || cause == Errc::link_failed;
}

class Revocation {
 public:
  Revocation(match::Matcher& matcher, const match::ContextMap& contexts,
             GroupMembership self) noexcept
      : notices_(matcher), contexts_(contexts), membership_(self) {}

  void count_collective() noexcept { ++finished_; }

  /// Why any rank has revoked the group, or `success`.
  [[nodiscard]] Errc cause();
  /// Why the running or the next collective will never finish, or `success`. One that the revoking
  /// rank had finished can still finish here, since that rank has done its part.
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

  // These notify every rank, unless the group is already revoked from as early a collective. They
  // return whether they did.

  bool revoke(Errc why, Rank failed_rank);
  /// The ranks differed in the group's collective number `position`, counted from 0.
  bool revoke(std::uint64_t position, const Mismatch& mismatch);
  /// They differ in the running or the next one.
  bool revoke(const Mismatch& mismatch) { return revoke(finished_, mismatch); }

  /// Forwards the notices that have come, with no call from the program.
  void process_notices() {
    if (notices_.is_listening()) listen();
  }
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
  static_assert(sizeof(Notice) == 70);

  void listen();
  void forward(const Notice& notice);
  bool broadcast(const Notice& notice);

  NoticeChannel<Notice, revocation_tag> notices_;
  const match::ContextMap& contexts_;
  GroupMembership membership_;
  Notice earliest_{never, 0, 0};
  std::uint64_t finished_ = 0;
};

}  // namespace oriel::collective
