// The one or two network paths to a peer, and with two, which of them takes the next frame.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "drivers/driver.hpp"
#include "transport/datagram/send_window.hpp"

namespace oriel::transport {

constexpr Rail other_rail(Rail rail) noexcept { return rail ^ 1U; }

/// Load balancing and failover between two rails. While data is being sent, both are pinged in
/// numbered rounds, and a rail is down when the other has answered several rounds more. So a peer
/// that answers on neither takes neither down.
class RailScheduler {
 public:
  /// `wanted`, unless it is down.
  [[nodiscard]] Rail prefer(Rail wanted) const noexcept {
    return down_ != wanted ? wanted : other_rail(wanted);
  }

  /// Small frames stay on one rail, so that they are not reordered. Bulk data goes to the rail with
  /// less in flight, several frames at a time, so that the drivers' bursts stay long.
  [[nodiscard]] Rail choose(std::size_t frame_size, const SendWindow& window) noexcept {
    constexpr unsigned batch = 8;
    if (frame_size < least_max_payload / 2) return prefer(0);
    if (bulk_frames_++ % batch == 0) {
      const Rail next = other_rail(bulk_rail_);
      if (window.in_flight(next) <= window.in_flight(bulk_rail_)) bulk_rail_ = next;
    }
    return prefer(bulk_rail_);
  }

  void note_sending(Time now) noexcept { busy_until_ = now + std::chrono::milliseconds(50); }
  [[nodiscard]] bool is_busy(Time now) const noexcept { return now < busy_until_; }
  /// The number of a round of pings, if one is due.
  [[nodiscard]] std::optional<Sequence> next_round(Time now) noexcept {
    if (!is_busy(now) || now < next_round_at_) return std::nullopt;
    next_round_at_ = now + std::chrono::milliseconds(4);
    return ++round_;
  }
  void on_pong(Rail rail, Sequence round) noexcept {
    if (precedes(answered_[rail], round) && !precedes(round_, round)) answered_[rail] = round;
    if (down_ == rail && !lags(rail)) down_.reset();
  }
  /// The rail that has just gone down, if any. Call it only at the start of a round: a peer that
  /// resumes polling answers one rail's backlog of pings before the other's.
  std::optional<Rail> detect_failure() noexcept {
    for (const Rail rail : {Rail{0}, Rail{1}}) {
      if (!lags(rail)) continue;
      // Bounds the lag, so that the two round numbers stay comparable when they wrap.
      answered_[rail] = answered_[other_rail(rail)] - rounds_to_fail;
      if (std::exchange(down_, rail) != rail) return rail;
    }
    return std::nullopt;
  }

 private:
  static constexpr Sequence rounds_to_fail = 4;

  [[nodiscard]] bool lags(Rail rail) const noexcept {
    return !precedes(answered_[other_rail(rail)], answered_[rail] + rounds_to_fail);
  }

  std::array<Sequence, 2> answered_{};  // the latest round, by rail
  std::optional<Rail> down_;
  Sequence round_ = 0;
  Time next_round_at_;
  Time busy_until_;
  unsigned bulk_frames_ = 0;
  Rail bulk_rail_ = 1;
};

class Rails {
 public:
  /// The second has no driver if there is only one rail.
  explicit Rails(const std::array<drivers::DriverRoute, 2>& rails)
      : first_(rails[0]),
        pair_(rails[1].driver != nullptr ? std::make_unique<Pair>(Pair{rails}) : nullptr) {}

  /// Null with one rail.
  [[nodiscard]] RailScheduler* scheduler() const noexcept {
    return pair_ ? &pair_->scheduler : nullptr;
  }
  [[nodiscard]] Rail count() const noexcept { return pair_ ? 2 : 1; }
  [[nodiscard]] std::span<const drivers::DriverRoute> all() const noexcept {
    return {pair_ ? pair_->rails.data() : &first_, count()};
  }
  [[nodiscard]] const drivers::DriverRoute& operator[](Rail rail) const noexcept {
    return rail == 0 ? first_ : pair_->rails[1];
  }
  [[nodiscard]] Rail rail_of(const drivers::Driver& driver) const noexcept {
    return pair_ && &driver == pair_->rails[1].driver ? 1 : 0;
  }

  [[nodiscard]] drivers::PathInfo path(Rail rail) const noexcept {
    const auto [driver, route] = (*this)[rail];
    return driver->path_info(route);
  }
  /// What a frame must allow for if it may take either rail.
  [[nodiscard]] drivers::PathInfo path() const noexcept {
    const drivers::PathInfo first = path(0);
    if (!pair_) return first;
    const drivers::PathInfo second = path(1);
    return {std::min(first.max_payload, second.max_payload), first.is_shared || second.is_shared,
            first.is_remote};
  }

 private:
  /// Kept apart, since most connections have one rail.
  struct Pair {
    std::array<drivers::DriverRoute, 2> rails;
    RailScheduler scheduler{};
  };

  drivers::DriverRoute first_;
  std::unique_ptr<Pair> pair_;
};

}  // namespace oriel::transport
