// Chooses among the addresses of a server's name, of which the server may listen on only one.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "drivers/driver.hpp"
#include "drivers/inet/socket_address.hpp"

namespace oriel::drivers::udp {

/// As in Happy Eyeballs, a client's frames go to every address until one of them proves that it has
/// the key. From then on the others are not heard, since a second server may be behind them.
class AddressRace {
 public:
  struct Entrant {
    inet::SocketAddress address;
    Route route;
  };

  explicit AddressRace(std::vector<Entrant> entrants) noexcept : entrants_(std::move(entrants)) {}

  /// The route that the transport knows. It stands for whichever address wins.
  [[nodiscard]] Route route() const noexcept { return entrants_.front().route; }
  /// Where its frames must go besides.
  [[nodiscard]] std::span<const Entrant> others() const noexcept {
    return std::span(entrants_).last(winner_ != nullptr ? 0 : entrants_.size() - 1);
  }

  /// Makes `address` the winner and returns its route, unless it is no entrant or comes too late.
  std::optional<Route> finish(const inet::SocketAddress& address) noexcept {
    if (winner_ != nullptr) return std::nullopt;
    winner_ = find(address);
    return winner_ != nullptr ? std::optional(winner_->route) : std::nullopt;
  }
  [[nodiscard]] bool has_lost(const inet::SocketAddress& address) const noexcept {
    return winner_ != nullptr && winner_->address != address && find(address) != nullptr;
  }

 private:
  [[nodiscard]] const Entrant* find(const inet::SocketAddress& address) const noexcept {
    const auto entrant = std::ranges::find(entrants_, address, &Entrant::address);
    return entrant != entrants_.end() ? &*entrant : nullptr;
  }

  std::vector<Entrant> entrants_;
  const Entrant* winner_ = nullptr;
};

}  // namespace oriel::drivers::udp
