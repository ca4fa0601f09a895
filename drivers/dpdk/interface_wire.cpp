// The af_xdp and af_packet wires: DPDK on a kernel interface, using its address.
#include <arpa/inet.h>
#include <linux/filter.h>
#include <sys/socket.h>

#include <bit>
#include <optional>

#include "drivers/dpdk/ethernet_wire.hpp"
#include "drivers/dpdk/wire_factories.hpp"
#include "drivers/fork.hpp"
#include "drivers/inet/interface.hpp"
#include "drivers/xdp/filter.hpp"

namespace oriel::drivers::dpdk {
namespace {

using base::Descriptor;

// An af_xdp buffer and its mbuf share one page.
constexpr std::size_t largest_xdp_mtu = 3000;
constexpr std::size_t xdp_headroom = 256;
constexpr std::size_t xdp_fill_ring = 2048;
constexpr std::size_t packet_ring_header = 128;
constexpr std::size_t most_packet_sockets = 16;
constexpr std::size_t window = 128;

class InterfaceWire final : public EthernetWire {
 public:
  InterfaceWire(SocketKind kind, const std::string& interface, const Settings& settings)
      : is_xdp_(kind == SocketKind::af_xdp),
        interface_(inet::Interface::find(interface)),
        capture_(settings.text("capture", "")),
        yields_(settings.is_on("congestion", true)),
        encrypts_(settings.is_on("encrypt", true)) {
    const std::size_t most = std::min(interface_.mtu, is_xdp_ ? largest_xdp_mtu : 9000);
    mtu_ = settings.number<std::size_t>("mtu", most, inet::least_mtu, most);
    check_privilege();
    if (is_xdp_) arp_table_.emplace(interface_.name);
    self_ = {.ip = interface_.address,
             .port = htons(settings.number<std::uint16_t>("port", 0, 1, 65535))};
    reservation_ = reserve(self_.port);
  }
  ~InterfaceWire() override {
    redirection_.reset();
    driver_.reset();
  }

  [[nodiscard]] pools::PoolSizes pool_sizes(std::size_t frames) const override {
    return {frames, buffer_size(), is_xdp_ ? xdp_fill_ring + window : 0};
  }

  std::unique_ptr<Port> start(const ReceivePools& pools) override {
    const std::string arguments = device_arguments(pools.size());
    std::unique_ptr<Port> port = is_xdp_
                                     ? start_behind_filter(arguments, pools)
                                     : std::make_unique<Port>("net_af_packet", arguments, pools);
    if (!is_xdp_) port->open_ringless_socket(interface_.index);
    port->capture(capture_);
    return port;
  }

  [[nodiscard]] std::shared_ptr<void> admit(rte_be16_t port) const override {
    return filter_ ? filter_->admit(port) : nullptr;
  }

  // DPDK 22.11's af_xdp sends only a frame's first segment, so it cannot do zero-copy sends.
  // Over a veth or a bridge, a packet socket sees a GSO packet before anything has split it.
  [[nodiscard]] EthdevConfig config_for(const Port& /*port*/) const override {
    return {.self = self_,
            .mtu = mtu_,
            .receive_frames = window,
            .attaches_user_memory = !is_xdp_,
            .owns_address = false,
            .yields_to_congestion = yields_,
            .reaches_other_hosts = true,
            .arp_table = arp_table_ ? &*arp_table_ : nullptr,
            .accepts_gso = is_xdp_,
            .encrypts = encrypts_};
  }

  [[nodiscard]] rte_be32_t next_hop(std::string_view who,
                                    const inet::UdpAddress& peer) const override {
    if (peer.ip == self_.ip) {
      throw unreachable(
          who, peer,
          "on this rank's own interface; give each rank its own, or put shm+ before the wire");
    }
    if (const auto hop = interface_.next_hop(peer.ip)) return *hop;
    throw unreachable(who, peer,
                      fmt::format("to which no route leads from '{}'; add one with 'ip route add'",
                                  interface_.name));
  }

  // A kernel socket keeps the port for this rank, and stops the kernel from answering the frames
  // that it also sees with "port unreachable". Its filter discards them.
  [[nodiscard]] Descriptor reserve(rte_be16_t& port) const override {
    Descriptor socket =
        close_on_fork([] { return ::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0); });
    sock_filter discard BPF_STMT(BPF_RET | BPF_K, 0);
    const sock_fprog filter{1, &discard};
    sockaddr_in name{AF_INET, port, {interface_.address}, {}};
    socklen_t size = sizeof name;
    auto* generic = reinterpret_cast<sockaddr*>(&name);
    if (::setsockopt(socket.get(), SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) != 0 ||
        ::bind(socket.get(), generic, size) != 0 ||
        ::getsockname(socket.get(), generic, &size) != 0) {
      throw Error(Errc::wire_unavailable,
                  fmt::format("cannot take UDP port {} on '{}': {}; choose another", ntohs(port),
                              interface_.name, std::generic_category().message(errno)));
    }
    port = name.sin_port;
    return socket;
  }

 private:
  std::unique_ptr<Port> start_behind_filter(const std::string& arguments,
                                            const ReceivePools& pools) {
    XdpFilter& filter = filter_.emplace(interface_);
    try {
      return filter.start(arguments, pools);
    } catch (const Error& error) {
      throw Error(error.code(),
                  fmt::format("{}af_xdp opens an interface once in a process, and needs "
                              "{}. Or try af_packet:{}, or 'oriel dataplane'",
                              error.what(), privileges(), interface_.name));
    }
  }

  [[nodiscard]] std::size_t buffer_size() const {
    const std::size_t frame = mtu_ + RTE_ETHER_HDR_LEN;
    return std::max<std::size_t>(2048, is_xdp_ ? RTE_ALIGN_CEIL(frame + xdp_headroom, 64)
                                               : std::bit_ceil(frame + packet_ring_header));
  }

  // Without busy polling an empty receive makes no system call. The driver could then block if its
  // fill ring ran dry, but it refills the ring before it hands over a frame.
  [[nodiscard]] std::string device_arguments(std::size_t queues) const {
    if (is_xdp_) {
      return fmt::format("iface={},busy_budget=0,queue_count={}", interface_.name,
                         std::min(queues, interface_.queues));
    }
    return fmt::format("iface={},framesz={},blocksz={},framecnt=1024,qpairs={}", interface_.name,
                       buffer_size(), std::max<std::size_t>(buffer_size(), 4096),
                       std::min(queues, most_packet_sockets));
  }

  [[nodiscard]] const char* privileges() const {
    return is_xdp_ ? "CAP_NET_RAW, CAP_NET_ADMIN, CAP_SYS_ADMIN and CAP_IPC_LOCK" : "CAP_NET_RAW";
  }

  void check_privilege() const {
    if (Descriptor(::socket(is_xdp_ ? AF_XDP : AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0))) return;
    const std::error_code cause(errno, std::generic_category());
    const char* kind = is_xdp_ ? "af_xdp" : "af_packet";
    if (cause != std::errc::operation_not_permitted && cause != std::errc::permission_denied) {
      throw Error(Errc::wire_unavailable,
                  fmt::format("this kernel gives no {} socket: {}", kind, cause.message()));
    }
    throw Error(Errc::permission_denied,
                fmt::format("{}:{} needs {}; run as root, grant that with setcap, or use memif",
                            kind, interface_.name, privileges()));
  }

  bool is_xdp_;
  inet::Interface interface_;
  std::string capture_;
  bool yields_;
  bool encrypts_;
  std::size_t mtu_ = 0;
  std::optional<inet::ArpTable> arp_table_;
  std::optional<XdpFilter> filter_;
};

}  // namespace

std::unique_ptr<Wire> make_interface_wire(SocketKind kind, const std::string& interface,
                                          const Settings& settings) {
  return std::make_unique<InterfaceWire>(kind, interface, settings);
}

}  // namespace oriel::drivers::dpdk
