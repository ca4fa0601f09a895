#include "transport/datagram/path/path_mtu.hpp"

#include <algorithm>
#include <utility>

namespace oriel::transport {
namespace {

/// How long a round waits for its first answer. It doubles while none comes.
constexpr Duration probe_timeout = std::chrono::milliseconds(25);
constexpr unsigned most_doublings = 5;
/// The least time between two tests of a size that is in use.
constexpr Duration time_between_tests = std::chrono::milliseconds(50);

}  // namespace

void PathMtu::start(std::size_t ceiling) noexcept {
  *this = {};
  size_ = ceiling_ = static_cast<std::uint16_t>(ceiling);
}

void PathMtu::test(std::size_t candidate) noexcept {
  candidate_ = static_cast<std::uint16_t>(candidate);
  strikes_ = silences_ = 0;
  is_round_open_ = false;
}

// A search for a larger size finds no fault with the present one, but ends soon, and a black hole
// goes on losing frames.
void PathMtu::on_lost(std::size_t frame_size, Time now) noexcept {
  if (frame_size <= least_max_payload || frame_size > size_ || is_probing()) return;
  if (now >= round_ends_) test(size_);
}

// The first answer gives the round trip. The others get as long again, since they may have been
// reordered or have taken a slower rail.
void PathMtu::on_answer(Sequence probe, Rail rail, Time now) noexcept {
  constexpr Duration least_wait = std::chrono::microseconds(500);
  constexpr Duration longest_wait = std::chrono::milliseconds(25);
  if (!is_round_open_ || probe / 2 != round_) return;
  if (long_answers_ == 0 && short_answers_ == 0) {
    round_ends_ = now + std::clamp(now - round_started_, least_wait, longest_wait);
  }
  (probe % 2 != 0 ? long_answers_ : short_answers_) |= 1U << rail;
}

std::optional<PathMtu::Round> PathMtu::on_tick(bool is_sending, Time now) noexcept {
  if (is_round_open_) {
    if (now < round_ends_) return std::nullopt;
    judge_round(now);
    if (is_peer_silent_ && !is_sending) candidate_ = 0;
  }
  if (!is_probing()) {
    if (!is_sending || size_ == ceiling_ || now < next_search_) return std::nullopt;
    test(ceiling_);
  }
  is_round_open_ = true;
  long_answers_ = short_answers_ = 0;
  round_started_ = now;
  round_ends_ = now + probe_timeout * (1 << silences_);
  ++round_;
  return Round{is_peer_silent_ ? 0U : candidate_, 2U * round_ + 1, 2U * round_};
}

void PathMtu::judge_round(Time now) noexcept {
  constexpr std::uint8_t max_probes = 3;
  is_round_open_ = false;
  const bool had_long_probe = !is_peer_silent_;
  is_peer_silent_ = long_answers_ == 0 && short_answers_ == 0;
  if (is_peer_silent_ && silences_ < most_doublings) ++silences_;
  if (is_peer_silent_ || !had_long_probe) return;
  const bool is_good = (short_answers_ & ~long_answers_) == 0;
  if (is_good || ++strikes_ == max_probes) on_verdict(is_good, now);
}

void PathMtu::on_verdict(bool is_good, Time now) noexcept {
  const std::uint16_t tested = std::exchange(candidate_, 0);
  round_ends_ = now + time_between_tests;
  if (tested == size_) {
    if (is_good) return;
    size_ = least_max_payload;
    searches_ = 0;
    return test(ceiling_);  // if it was only loss, one round puts the size back
  }
  (is_good ? size_ : too_long_) = tested;
  if (size_ == ceiling_) return;
  if (size_ + 1 < too_long_) return test(tested == ceiling_ ? size_ + 1 : (size_ + too_long_) / 2);
  next_search_ = now + std::chrono::seconds(1 << searches_);
  if (searches_ < most_doublings) ++searches_;
}

}  // namespace oriel::transport
