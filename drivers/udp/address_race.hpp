// Chooses among the addresses of a server's name, of which the server may listen on only one.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "drivers/driver.hpp"
#include "drivers/inet/socket_address.hpp"

namespace oriel::drivers::udp {

/// As in Happy Eyeballs, a client's frames go to every address until one of them answers. From then
/// on the others are not heard, since a second server may be behind them.
class AddressRace {
 public:
  struct Entrant {
    inet::SocketAddress address;
    Route route;
  };

  explicit AddressRace(std::vector<Entrant> entrants) noexcept : entrants_(std::move(entrants)) {}

  /// The route that the transport knows. It stands for whichever address wins.
  [[nodiscard]] Route route() const noexcept { return entrants_.front().route; }
  [[nodiscard]] const Entrant* winner() const noexcept { return winner_; }
  /// Where its frames must go besides.
  [[nodiscard]] std::span<const Entrant> others() const noexcept {
    return std::span(entrants_).last(winner_ != nullptr ? 0 : entrants_.size() - 1);
  }

  /// Notes a frame from `sender`, and returns whether to keep it.
  bool on_frame(const inet::SocketAddress& sender) noexcept {
    const auto entrant = std::ranges::find(entrants_, sender, &Entrant::address);
    if (entrant == entrants_.end()) return true;
    if (winner_ == nullptr) winner_ = &*entrant;
    return winner_ == &*entrant;
  }

 private:
  std::vector<Entrant> entrants_;
  const Entrant* winner_ = nullptr;
};

}  // namespace oriel::drivers::udp
