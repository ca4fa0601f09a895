#include "collective/departure.hpp"

namespace oriel::collective {

using match::ControlRecord;

void Departure::begin() {
  has_begun_ = true;
  for (Rank peer = 0; peer < peers_.size(); ++peer) {
    if (peers_.find(peer) != nullptr) on_opened(peer);
  }
  tell_peers();
}

bool Departure::on_opened(Rank peer) {
  if (has_begun_) untold_.push_back(peer);
  return has_begun_;
}

void Departure::tell_peers() {
  for (const Rank peer : std::exchange(untold_, {})) tell(peer, ControlRecord::left);
}

Errc Departure::await_others() {
  for (; distance() < peers_.size(); ++round_, has_sent_round_ = false) {
    if (!std::exchange(has_sent_round_, true)) {
      tell(partner(distance()), ControlRecord::left_round, round_);
    }
    const bool is_heard = (heard_rounds_ >> round_ & 1) != 0;
    if (!is_heard && peers_.connect(partner(-distance())).error() == success) {
      return Errc::would_block;
    }
  }
  return success;
}

bool Departure::on_round(std::uint32_t round) noexcept {
  if (round >= std::numeric_limits<decltype(heard_rounds_)>::digits) return false;
  heard_rounds_ |= 1U << round;
  return true;
}

void Departure::tell(Rank peer, ControlRecord kind, std::uint32_t round) {
  transport::Connection& connection = peers_.connect(peer);
  if (connection.error() != success) return;
  transport::Channel(connection, transport::Service::message_control, match::no_context)
      .post(kind, 0, match::Control{0, round});
}

}  // namespace oriel::collective
