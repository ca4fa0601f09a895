#include "collective/alarm.hpp"

namespace oriel::collective {

void Alarm::listen() {
  while (listening_ == nullptr || listening_->done) {
    if (listening_ != nullptr && heard_.finished < earliest_.finished) earliest_ = heard_;
    stop_listening();
    heard_ = {};
    listening_ = &matcher_.receive(any_source, tag, std::as_writable_bytes(std::span(&heard_, 1)));
  }
}

Errc Alarm::verdict() {
  listen();
  if (finished_ < earliest_.finished) return success;
  const auto cause = static_cast<Errc>(earliest_.cause);
  return is_loss(cause) ? cause : Errc::group_broken;
}

void Alarm::raise(Place place, Errc cause, Rank culprit) {
  if (verdict() != success) return;
  earliest_ = {finished_, static_cast<std::uint32_t>(culprit), static_cast<std::uint8_t>(cause)};
  for (Rank rank = 0; rank < place.size; ++rank) {
    if (rank != place.rank)
      matcher_.send_unheeded(rank, tag, std::as_bytes(std::span(&earliest_, 1)));
  }
}

void Alarm::stop_listening() noexcept {
  if (listening_ != nullptr) matcher_.give_up(*std::exchange(listening_, nullptr));
}

}  // namespace oriel::collective
