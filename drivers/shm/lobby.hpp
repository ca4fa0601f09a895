// Frames between a server and the clients on its host, through a pair of rings for each.
#pragma once

#include <memory>
#include <optional>
#include <oriel/counters.hpp>
#include <vector>

#include "drivers/driver.hpp"
#include "drivers/public_socket.hpp"
#include "drivers/shm/ring.hpp"
#include "pools/doorbell.hpp"
#include "pools/fragment_pool.hpp"

namespace oriel::drivers::shm {

/// Unlike a job's ranks, the two sides do not trust each other. So each frame is copied out of its
/// ring before it is read, and the transport's handshake decides who may stay.
class Lobby final : public Driver {
 public:
  static constexpr std::size_t largest_frame = 4096;

  /// The server's side. Throws as `PublicSocket` does.
  Lobby(pools::FragmentPool& pool, Counters& counters, const std::string& address,
        std::size_t most_clients);
  /// A client's, whose server has the route 0. Throws as `Node::connect` does.
  Lobby(pools::FragmentPool& pool, Counters& counters, const std::string& address, Time deadline);

  /// The one that the other side rings for each burst.
  [[nodiscard]] pools::Doorbell& doorbell() const noexcept { return *own_bell_; }

  [[nodiscard]] Capabilities capabilities() const noexcept override {
    return {.max_payload = largest_frame, .receive_frames = 48};
  }
  std::size_t receive(std::span<pools::FragmentPtr> frames) noexcept override;
  void transmit(std::span<pools::FragmentPtr> frames) noexcept override;
  bool lost(Route route) noexcept override;

  void greet_callers(Time now) override;
  std::optional<Route> route_back(const pools::Fragment& frame) override;
  void forget(Route route) noexcept override;
  void turn_away(const pools::Fragment& frame, pools::FragmentPtr answer) override;

 private:
  struct Booth {
    alignas(line_pair) pools::Doorbell clients_bell;
    Ring to_server;
    Ring to_client;
  };
  struct Door {
    pools::Descriptor socket;
    pools::Mapping pages;
    RingReader in;
    RingWriter out;
    pools::Doorbell& bell;
    std::optional<Time> unclaimed_until;
  };

  void welcome(pools::Descriptor socket, Time now);

  pools::FragmentPool& pool_;
  Counters& counters_;
  std::optional<PublicSocket> listener_;
  std::size_t most_doors_ = 1;
  pools::Descriptor bell_segment_;
  pools::Mapping servers_bell_;  // every client maps it, and can at worst delay a wake
  pools::Doorbell* own_bell_ = nullptr;
  std::vector<std::unique_ptr<Door>> doors_;  // by route
  std::vector<Route> open_;
  std::size_t next_open_ = 0;
};

}  // namespace oriel::drivers::shm
