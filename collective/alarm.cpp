#include "collective/alarm.hpp"

namespace oriel::collective {

void Alarm::listen() {
  while (listening_ == nullptr || listening_->done) {
    if (listening_ != nullptr && heard_.finished < earliest_.finished) pass_on();
    stop_listening();
    heard_ = {};
    listening_ = &matcher_.receive(any_source, tag, std::as_writable_bytes(std::span(&heard_, 1)));
  }
  listening_->watcher = this;
}

// The rank that met a loss may end before all have heard it. So each rank tells those that are a
// power of two away, who do the same.
void Alarm::pass_on() {
  earliest_ = heard_;
  if (!is_loss(static_cast<Errc>(heard_.cause))) return;
  for (int distance = 1; distance < place_.size; distance *= 2) {
    tell((place_.rank + distance) % place_.size);
    tell((place_.rank - distance + place_.size) % place_.size);
  }
}

void Alarm::tell(Rank rank) {
  matcher_.send_unheeded(rank, tag, std::as_bytes(std::span(&earliest_, 1)));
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

void Alarm::raise(Errc why, Rank culprit) {
  if (verdict() != success) return;
  earliest_ = {finished_, static_cast<std::uint32_t>(culprit), static_cast<std::uint8_t>(why)};
  for (Rank rank = 0; rank < place_.size; ++rank) {
    if (rank != place_.rank) tell(rank);
  }
}

void Alarm::stop_listening() noexcept {
  if (listening_ == nullptr) return;
  listening_->watcher = nullptr;
  matcher_.give_up(*std::exchange(listening_, nullptr));
}

}  // namespace oriel::collective
