#include "collective/alarm.hpp"

namespace oriel::collective {

void Alarm::listen() {
  listener_.listen([this](Rank /*source*/, const Notice& notice) {
    if (notice.finished < earliest_.finished) pass_on(notice);
  });
}

// The rank that met a loss may end before all have heard it. So each rank tells those that are a
// power of two away, who do the same.
void Alarm::pass_on(const Notice& notice) {
  earliest_ = notice;
  if (!is_loss(static_cast<Errc>(notice.cause))) return;
  for (int distance = 1; distance < place_.size; distance *= 2) {
    listener_.tell((place_.rank + distance) % place_.size, earliest_);
    listener_.tell((place_.rank - distance + place_.size) % place_.size, earliest_);
  }
}

Errc Alarm::cause() {
  listen();
  if (earliest_.finished == never) return success;
  const auto told = static_cast<Errc>(earliest_.cause);
  return is_loss(told) ? told : Errc::group_broken;
}

Errc Alarm::verdict() {
  const Errc raised_for = cause();
  return finished_ < earliest_.finished ? success : raised_for;
}

bool Alarm::raise(Errc why, Rank culprit) {
  listen();
  return tell_all({finished_, static_cast<std::uint32_t>(culprit), static_cast<std::uint8_t>(why)});
}

// A rank that left in place of a call counts as lost.
bool Alarm::raise(std::uint64_t position, const Mismatch& mismatch) {
  const Errc why = mismatch.has_end() ? Errc::peer_lost : Errc::group_broken;
  const RankCall& culprit = mismatch.one.call.is_end() ? mismatch.one : mismatch.other;
  listen();
  return tell_all({position, culprit.rank, static_cast<std::uint8_t>(why), 1, mismatch});
}

bool Alarm::tell_all(const Notice& notice) {
  if (earliest_.finished <= notice.finished) return false;
  earliest_ = notice;
  for (Rank rank = 0; rank < place_.size; ++rank) {
    if (rank != place_.rank) listener_.tell(rank, earliest_);
  }
  return true;
}

}  // namespace oriel::collective
