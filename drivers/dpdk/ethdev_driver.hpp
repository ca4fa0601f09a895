// The one driver for every DPDK wire: UDP over IPv4 on ethdev ports.
#pragma once

#include <memory>
#include <optional>
#include <oriel/counters.hpp>
#include <vector>

#include "base/descriptor.hpp"
#include "base/secondary_index.hpp"
#include "drivers/dpdk/port.hpp"
#include "drivers/driver.hpp"
#include "drivers/inet/arp_icmp.hpp"
#include "drivers/inet/arp_table.hpp"
#include "drivers/inet/udp_headers.hpp"
#include "pools/fragment_pool.hpp"

namespace oriel::drivers::dpdk {

struct EthdevConfig {
  inet::UdpAddress self;  ///< Each port supplies its own MAC address.
  std::size_t mtu = RTE_ETHER_MTU;
  std::size_t receive_frames = 128;
  bool attaches_user_memory = false;
  /// False where the kernel also sees the frames, and answers ARP and ping itself.
  bool owns_address = true;
  PinnedMemory* pinned_memory = nullptr;
  /// How long the first port's link may stay down. If unset, the link is not checked.
  std::optional<Duration> link_timeout{};
  bool yields_to_congestion = false;
  bool reaches_other_hosts = false;
  const inet::ArpTable* arp_table = nullptr;  ///< Set where only the kernel gets ARP replies.
  bool accepts_gso = true;
  bool encrypts = false;
  CaptureFile* capture = nullptr;  ///< The port's, which gets the decrypted frames too.
};

/// A driver's share of a port that several drivers use.
class SharedPort {
 public:
  virtual ~SharedPort() = default;
  virtual std::size_t receive(std::span<rte_mbuf*> mbufs) noexcept = 0;
  /// Takes ownership of them all.
  virtual void transmit(std::span<rte_mbuf*> mbufs) noexcept = 0;
  /// Whether `peer` shared the port too, and has gone.
  [[nodiscard]] virtual bool is_gone(const inet::UdpAddress& peer) const noexcept = 0;
  [[nodiscard]] virtual bool link_up() const noexcept = 0;
};

class EthdevDriver final : public Driver {
 public:
  EthdevDriver(const EthdevConfig& config, pools::FragmentPool& pool, Counters& counters) noexcept;

  /// Returns the port's index, for `add_route`.
  std::size_t add_port(std::unique_ptr<Port> port);
  /// Use instead of `add_port`. It has the index 0, and the configuration's MAC address.
  void add_shared_port(SharedPort& shared_port);
  /// ARP finds the peer's MAC address on first use. `peer_socket` is a socket that closes when the
  /// peer's process ends, where the wire has one.
  Route add_route(std::size_t port, const inet::UdpAddress& peer,
                  base::Descriptor peer_socket = base::Descriptor());
  /// For a peer on another link, whose frames go to the router at `gateway`.
  Route add_route_through(rte_be32_t gateway, std::size_t port, const inet::UdpAddress& peer);

  [[nodiscard]] Capabilities capabilities() const noexcept override;
  [[nodiscard]] PathInfo path_info(Route route) const noexcept override;
  std::size_t receive(std::span<pools::FragmentPtr> frames) noexcept override;
  void transmit(std::span<pools::FragmentPtr> frames) noexcept override;
  void arm() noexcept override {
    if (QueueWakeup* own = wakeup()) own->arm();
  }
  [[nodiscard]] int descriptor() const noexcept override {
    return wakeup() != nullptr ? wakeup()->descriptor() : -1;
  }
  /// Whoever fills a shared port also polls its drivers.
  [[nodiscard]] bool needs_polling() const noexcept override {
    return shared_port_ == nullptr && !links_.empty() && descriptor() < 0;
  }
  void capture_plaintext(Bytes frame, Direction direction) noexcept override {
    if (config_.capture != nullptr) config_.capture->write_plaintext(direction, frame);
  }
  bool lost(Route route) noexcept override;
  std::optional<PortUnreachable> take_port_unreachable(Route route) noexcept override {
    return std::exchange(peers_[route].port_unreachable, std::nullopt);
  }
  void probe_host(Route route) noexcept override;
  bool take_probe_reply(Route route) noexcept override {
    return std::exchange(peers_[route].has_host_answered, false);
  }
  bool link_failed(Time now) noexcept override;
  [[nodiscard]] Sender sender_of(const pools::Fragment& frame) const noexcept override;
  std::optional<Route> add_reverse_route(const pools::Fragment& frame) override;
  void remove_route(Route route) noexcept override { free_routes_.push_back(route); }

 private:
  struct Link {
    std::uint16_t id;
    inet::UdpAddress self;
    inet::Offloads offloads;
    std::unique_ptr<Port> port;
  };
  struct Peer {
    std::size_t link;
    inet::UdpAddress peer;
    rte_be32_t next_hop;                       // the peer or its router
    std::optional<inet::UdpTemplate> headers;  // known once ARP has answered
    pools::FragmentPtr waiting;                // the latest frame, until then
    base::Descriptor peer_socket;
    bool is_routed = false;
    bool has_host_answered = false;
    std::optional<PortUnreachable> port_unreachable{};
  };

  /// Null for a shared port, and for memif's many.
  [[nodiscard]] QueueWakeup* wakeup() const noexcept {
    return links_.size() == 1 && links_[0].port ? &links_[0].port->wakeup(0) : nullptr;
  }
  std::size_t receive_from(std::size_t link, std::span<pools::FragmentPtr> frames) noexcept;
  void handle_other(std::size_t link, inet::FrameClass kind, pools::FragmentPtr frame) noexcept;
  void resolve(Peer& entry, const pools::Fragment& frame) noexcept;
  void redirect(Route route, const inet::UdpAddress& peer, rte_be32_t next_hop) noexcept;
  void address(Peer& entry) noexcept;
  bool look_up_in_kernel(const Peer& entry) noexcept;
  void recheck_address(Time now) noexcept;
  void on_icmp_report(const inet::IcmpReport& report) noexcept;
  void learn_mac(std::size_t link, const inet::UdpAddress& sender) noexcept;
  void send(std::size_t link, std::span<rte_mbuf*> mbufs) noexcept;
  void send(std::size_t link, pools::FragmentPtr frame) noexcept;

  EthdevConfig config_;
  pools::FragmentPool& pool_;
  Counters& counters_;
  std::array<std::byte, 8> probe_secret_{};  // keeps off-path hosts from forging replies
  SharedPort* shared_port_ = nullptr;
  std::vector<Link> links_;
  std::vector<Peer> peers_;
  // The routes that an ICMP or ARP message is about.
  base::SecondaryIndex<std::pair<rte_be32_t, rte_be16_t>> by_peer_;  // its IP address and port
  base::SecondaryIndex<rte_be32_t> by_next_hop_;
  std::vector<Route> free_routes_;
  std::size_t next_link_ = 0;
  bool has_received_ = false;  // since the link was last checked
  bool has_link_failed_ = false;
  Time next_link_check_;
  Time next_address_check_;
  std::size_t addresses_checked_ = 0;
  std::optional<Time> link_down_since_;
};

}  // namespace oriel::drivers::dpdk
