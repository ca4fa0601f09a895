// Frames between a server and the clients on its host, through a pair of rings for each.
#pragma once

#include <memory>
#include <optional>
#include <oriel/counters.hpp>
#include <vector>

#include "base/epoll_set.hpp"
#include "base/list.hpp"
#include "drivers/driver.hpp"
#include "drivers/public_socket.hpp"
#include "drivers/shm/ring.hpp"
#include "drivers/shm/socket_doorbell.hpp"
#include "pools/fragment_pool.hpp"

namespace oriel::drivers::shm {

/// Unlike a job's ranks, the two sides do not trust each other. So each frame is copied out of its
/// ring before it is parsed, and the transport's handshake authenticates the client.
///
/// A poll looks at the rings of the *watched* clients, which have sent a frame lately, and at a few
/// others in turn. An idle client's doorbell stays armed, so its next frame also signals its
/// socket. Clients share no page of flags, as ranks do, since one could clear another's.
class ShmServiceDriver final : public Driver {
 public:
  static constexpr std::size_t largest_frame = 4096;

  /// The server's side. Throws as `PublicSocket` does.
  ShmServiceDriver(pools::FragmentPool& pool, Counters& counters, const std::string& address,
                   std::size_t most_clients);
  /// The client's side, on which route 0 leads to the server. Throws as `Node::connect` does.
  ShmServiceDriver(pools::FragmentPool& pool, Counters& counters, const std::string& address,
                   Time deadline);

  [[nodiscard]] Capabilities capabilities() const noexcept override {
    return {.max_payload = largest_frame, .receive_frames = 48};
  }
  std::size_t receive(std::span<pools::FragmentPtr> frames) noexcept override;
  void transmit(std::span<pools::FragmentPtr> frames) noexcept override;
  void arm() noexcept override;
  [[nodiscard]] int descriptor() const noexcept override { return sockets_.get(); }
  [[nodiscard]] bool needs_polling() const noexcept override {
    return is_newly_armed_ || has_clients_waiting_;
  }
  bool lost(Route route) noexcept override;

  /// Also sorts the clients into watched and idle. Calls must be a millisecond or more apart.
  void accept_clients(Time now) override;
  std::optional<Route> add_reverse_route(const pools::Fragment& frame) override;
  void remove_route(Route route) noexcept override;
  void reject(const pools::Fragment& frame, pools::FragmentPtr answer) override;

 private:
  struct RingPair {
    alignas(line_pair) SocketDoorbell servers_bell;
    alignas(line_pair) SocketDoorbell clients_bell;
    Ring to_server;
    Ring to_client;
  };
  /// A client may pass the doorbell just before it is armed, with its frame still on the way. So
  /// an `armed` link is watched for one more sweep.
  enum class Activity : std::uint8_t { busy, quiet, armed, idle };
  struct ClientLink {
    Route route;
    base::Descriptor socket;
    pools::Mapping pages;
    RingReader in;
    RingWriter out;
    SocketDoorbell& own_bell;
    SocketDoorbell& peers_bell;
    Activity activity = Activity::busy;
    Time handshake_deadline{};
    base::ListHook poll_hook{};       // in `watched_` or `idle_`
    base::ListHook handshake_hook{};  // until it is authenticated
  };
  using PollList = base::List<ClientLink, &ClientLink::poll_hook>;

  static constexpr std::uint32_t listener_id = ~Route{0};

  void set_up_client(base::Descriptor socket, Time now);
  [[nodiscard]] std::size_t link_count() const noexcept {
    return links_.size() - free_routes_.size();
  }
  bool receive_from(ClientLink& link, std::span<pools::FragmentPtr> frames,
                    std::size_t& count) noexcept;
  void look_at_idle(std::size_t most) noexcept;
  void watch(ClientLink& link) noexcept;
  void take_signals() noexcept;
  void sweep() noexcept;

  pools::FragmentPool& pool_;
  Counters& counters_;
  std::optional<PublicSocket> listener_;
  std::size_t most_links_ = 1;
  base::EpollSet sockets_;  // the links' by route, and the listener
  bool is_newly_armed_ = false;
  bool has_sweep_armed_ = false;  // a doorbell, since the last `arm`
  bool are_signals_due_ = false;
  bool has_clients_waiting_ = false;
  std::vector<std::unique_ptr<ClientLink>> links_;  // by route
  std::vector<Route> free_routes_;
  PollList watched_;
  PollList idle_;
  base::List<ClientLink, &ClientLink::handshake_hook> unauthenticated_;  // oldest first
};

}  // namespace oriel::drivers::shm
