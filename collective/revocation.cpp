#include "collective/revocation.hpp"

namespace oriel::collective {

void Revocation::listen() {
  notices_.listen([this](Rank /*source*/, const Notice& notice) {
    if (notice.finished < earliest_.finished) forward(notice);
  });
}

// The rank that found a loss may itself die before all have its notice, so each rank forwards it to
// those that are a power of two away. And this rank may soon destroy the group: a rank that waits
// for it must know why, or would take it for lost. Any such rank has a connection to it.
void Revocation::forward(const Notice& notice) {
  earliest_ = notice;
  const auto size = static_cast<unsigned>(membership_.size);
  for (unsigned distance = 1; distance < size; ++distance) {
    const auto rank = static_cast<Rank>((membership_.rank + distance) % size);
    if (std::has_single_bit(distance) || std::has_single_bit(size - distance) ||
        contexts_.peers.find(contexts_.members.job_rank(rank)) != nullptr) {
      notices_.send(rank, earliest_);
    }
  }
}

Errc Revocation::cause() {
  listen();
  if (earliest_.finished == never) return success;
  const auto reported = static_cast<Errc>(earliest_.cause);
  return is_loss(reported) ? reported : Errc::group_broken;
}

Errc Revocation::failure() {
  const Errc revoked_for = cause();
  return finished_ < earliest_.finished ? success : revoked_for;
}

bool Revocation::revoke(Errc why, Rank failed_rank) {
  return broadcast(
      {finished_, static_cast<std::uint32_t>(failed_rank), static_cast<std::uint8_t>(why)});
}

// A rank that left in place of a call counts as lost.
bool Revocation::revoke(std::uint64_t position, const Mismatch& mismatch) {
  const Errc why = mismatch.has_end() ? Errc::peer_lost : Errc::group_broken;
  const RankCall& leaver = mismatch.one.call.is_end() ? mismatch.one : mismatch.other;
  return broadcast({position, leaver.rank, static_cast<std::uint8_t>(why), 1, mismatch});
}

bool Revocation::broadcast(const Notice& notice) {
  listen();
  if (earliest_.finished <= notice.finished) return false;
  earliest_ = notice;
  for (Rank rank = 0; rank < membership_.size; ++rank) {
    if (rank != membership_.rank) notices_.send(rank, earliest_);
  }
  return true;
}

}  // namespace oriel::collective
