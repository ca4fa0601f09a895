#include "transport/datagram/congestion.hpp"

#include <algorithm>
#include <cmath>

namespace oriel::transport {
namespace {

using Microseconds = std::chrono::duration<float, std::micro>;

constexpr float least_window = 1.0F / 32;
constexpr float least_without_queue = 8;
/// An engine is told the time once for several polls, so it cannot tell shorter delays apart.
constexpr Duration resolution = std::chrono::microseconds(20);
constexpr Microseconds longest_pause(5000);
/// Less queueing than this is noise.
constexpr Microseconds quiet(8);

// Small windows bear more, so a flow that has less than its share gains on the others.
Microseconds tolerated_queueing(float window) noexcept {
  return Microseconds(10 + 15 / std::sqrt(window));
}

}  // namespace

void Congestion::start(std::size_t first, std::size_t most) noexcept {
  limit_ = std::min(first, most);
  window_ = static_cast<float>(limit_);
  most_ = static_cast<float>(most);
}

// The base is forgotten in time, since a route may change to a longer one.
void Congestion::measure(Duration delay, Time now) noexcept {
  if (now >= era_ends_) {
    era_ends_ = now + std::chrono::seconds(5);
    base_ = std::exchange(least_of_era_, Duration::max());
  }
  delay_ = delay = std::max(delay, resolution);
  least_of_era_ = std::min(least_of_era_, delay);
  base_ = std::min(base_, delay);
}

// Loss alone is not congestion, or a noisy link would starve: a queue must go with it, or there
// must be more of it than noise explains. Cuts are deep enough to empty the queue now and then,
// which shows the true base to a flow that first met the path with a queue on it.
float Congestion::next_window(const Round& round) const noexcept {
  constexpr float after_loss = 0.7F;
  constexpr float heavy_loss = 0.05F;
  constexpr float least_cut = 0.2F;
  constexpr float most_cut = 0.5F;
  const Microseconds queueing = delay_ - std::min(base_, delay_);
  const bool has_queue = queueing > quiet;

  if (round.has_loss && has_queue) return after_loss * window_;
  if (round.has_loss && (!round.delay || loss_share_ > heavy_loss)) {
    return std::max(after_loss * window_, std::min(window_, least_without_queue));
  }
  const Microseconds excess = queueing - tolerated_queueing(window_);
  if (round.delay && excess.count() > 0) {
    return window_ * (1 - std::min(least_cut + 0.8F * (excess / Microseconds(delay_)), most_cut));
  }
  if (round.is_marked) return window_ * (1 - least_cut);
  if (!round.filled_window) return window_;
  // Equal steps are what evens out the shares. An empty queue is filled faster.
  return window_ +
         (round.delay && has_queue ? 1.0F / 32 : std::max(std::sqrt(window_), window_) / 16);
}

void Congestion::on_round(const Round& round, Time now) noexcept {
  if (round.delay) measure(*round.delay, now);
  if (round.is_late) delay_ = std::min(delay_, base_);  // an old queue is no evidence any more
  window_ = std::clamp(next_window(round), least_window, most_);
  if (window_ < 1) {
    const Microseconds pause = std::min(Microseconds(delay_) * (1 / window_ - 1), longest_pause);
    pause_ends_ = now + std::chrono::duration_cast<Duration>(pause);
    limit_ = 0;
    return;
  }
  const float whole = std::floor(window_ + carried_);
  carried_ += window_ - whole;
  limit_ = static_cast<std::size_t>(whole);
}

bool Congestion::on_tick(Time now) noexcept {
  if (!is_paused() || now < pause_ends_) return false;
  limit_ = 1;
  return true;
}

}  // namespace oriel::transport
