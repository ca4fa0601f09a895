// The driver of the udp wire: frames as datagrams on one UDP port of the kernel's.
#pragma once

#include <optional>
#include <oriel/counters.hpp>
#include <utility>
#include <vector>

#include "drivers/capture_file.hpp"
#include "drivers/driver.hpp"
#include "drivers/inet/host_addresses.hpp"
#include "drivers/udp/address_race.hpp"
#include "drivers/udp/batch_receiver.hpp"
#include "drivers/udp/batch_sender.hpp"
#include "drivers/udp/connected_socket.hpp"
#include "drivers/udp/host_prober.hpp"
#include "drivers/udp/socket.hpp"

namespace oriel::drivers::udp {

struct DriverConfig {
  SocketOptions socket;
  std::size_t mtu = 0;  ///< The pool's fragments must hold a datagram of this size.
  /// The addresses that the socket has. A route's frames must also fit the MTU of the one it uses.
  std::vector<inet::HostAddress> addresses{};
  bool encrypts = true;
  std::string capture_directory{};
};

class SocketDriver final : public Driver {
 public:
  /// Throws as `Socket` and `CaptureFile` do.
  SocketDriver(DriverConfig config, pools::FragmentPool& pool, Counters& counters);

  [[nodiscard]] const inet::SocketAddress& address() const noexcept { return socket_.address(); }
  /// `source` is the address from which the kernel sends to `peer`.
  Route add_route(const inet::SocketAddress& peer, const inet::SocketAddress& source);
  /// For a client, whose only peer is at one of these.
  void start_race(std::vector<AddressRace::Entrant> entrants) {
    race_.emplace(std::move(entrants));
  }

  [[nodiscard]] Capabilities capabilities() const noexcept override { return capabilities_; }
  [[nodiscard]] PathInfo path_info(Route route) const noexcept override;
  std::size_t receive(std::span<pools::FragmentPtr> frames) noexcept override;
  void transmit(std::span<pools::FragmentPtr> frames) noexcept override;
  void allow_gso(Route route) noexcept override { peers_[route].accepts_gso = socket_.has_gso(); }
  void capture_plaintext(Bytes frame, Direction direction) noexcept override {
    if (capture_) capture_->write_plaintext(direction, frame);
  }
  [[nodiscard]] int descriptor() const noexcept override { return socket_.descriptor(); }
  [[nodiscard]] int second_descriptor() const noexcept override {
    return connected_.socket().descriptor();
  }
  [[nodiscard]] bool needs_polling() const noexcept override { return receiver_.holds_frames(); }
  std::optional<PortUnreachable> take_port_unreachable(Route route) noexcept override {
    return std::exchange(peers_[route].port_unreachable, std::nullopt);
  }
  void probe_host(Route route) noexcept override;
  bool take_probe_reply(Route route) noexcept override;
  void on_peer_proven(const pools::Fragment& frame) noexcept override;
  [[nodiscard]] Sender sender_of(const pools::Fragment& frame) const noexcept override;
  std::optional<Route> add_reverse_route(const pools::Fragment& frame) override;
  void remove_route(Route route) noexcept override { free_routes_.push_back(route); }

 private:
  struct Peer {
    Flow flow;
    std::uint16_t max_payload = 0;
    bool accepts_gso = false;
    bool has_host_answered = false;
    std::optional<PortUnreachable> port_unreachable{};
  };

  Route add_peer(const Flow& flow, const inet::SocketAddress& source);
  std::size_t receive_from_either(std::span<pools::FragmentPtr> frames) noexcept;
  std::size_t receive_from(const Socket& socket, std::span<pools::FragmentPtr> frames) noexcept;
  void capture(Direction direction, std::span<const pools::FragmentPtr> frames) noexcept;
  std::size_t drop_losers_frames(std::span<pools::FragmentPtr> frames) noexcept;
  void transmit_to_other_entrants(std::span<pools::FragmentPtr> frames) noexcept;
  void read_error_queue(const Socket& socket) noexcept;
  void read_probe_replies() noexcept;

  DriverConfig config_;
  Socket socket_;  // never connected, so it serves every peer
  ConnectedSocket connected_;
  Capabilities capabilities_;
  BatchReceiver receiver_;
  // The two sockets in the order of reading, and how many reads in a row the first has filled.
  std::array<const Socket*, 2> read_order_{&socket_, &connected_.socket()};
  int reads_of_first_ = 0;
  BatchSender sender_;
  BatchSender connected_sender_;
  HostProber prober_;
  std::optional<CaptureFile> capture_;
  std::vector<Peer> peers_;
  std::vector<Route> free_routes_;
  std::optional<AddressRace> race_;
};

}  // namespace oriel::drivers::udp
