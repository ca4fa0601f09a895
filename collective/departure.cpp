#include "collective/departure.hpp"

namespace oriel::collective {

using match::ControlRecord;

void Departure::begin() {
  has_begun_ = true;
  for (Rank peer = 0; peer < peers_.size(); ++peer) {
    if (peers_.find(peer) != nullptr) send(peer, ControlRecord::left);
  }
}

bool Departure::on_opened(Rank peer) {
  if (has_begun_) unnotified_.push_back(peer);
  return has_begun_;
}

void Departure::notify_peers() {
  for (const Rank peer : std::exchange(unnotified_, {})) send(peer, ControlRecord::left);
}

Errc Departure::await_others() {
  for (; distance() < peers_.size(); ++round_, has_sent_round_ = false) {
    if (!std::exchange(has_sent_round_, true)) {
      send(partner(distance()), ControlRecord::left_round, round_);
    }
    const bool has_received = (received_rounds_ >> round_ & 1) != 0;
    if (!has_received && peers_.connect(partner(-distance())).error() == success) {
      return Errc::would_block;
    }
  }
  return success;
}

bool Departure::on_round(std::uint32_t round) noexcept {
  if (round >= std::numeric_limits<decltype(received_rounds_)>::digits) return false;
  received_rounds_ |= 1U << round;
  return true;
}

void Departure::send(Rank peer, ControlRecord kind, std::uint32_t round) {
  match::post_job_control(peers_.connect(peer), kind, match::Control{0, round});
}

}  // namespace oriel::collective
