#include "drivers/udp/socket.hpp"

#include <fmt/core.h>
#include <linux/errqueue.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <sys/socket.h>

#include <bit>
#include <system_error>

#include "drivers/fork.hpp"
#include "drivers/udp/control_messages.hpp"

namespace oriel::drivers::udp {
namespace {

bool set_option(int socket, int level, int name, int value) noexcept {
  return ::setsockopt(socket, level, name, &value, sizeof value) == 0;
}

// An IPv6 socket applies the IPv4 options to its IPv4 traffic, so it needs both sets.
bool configure(int socket, const SocketOptions& options) noexcept {
  const int ecn = options.is_ecn_capable ? IPTOS_ECN_ECT0 : IPTOS_ECN_NOT_ECT;
  const int reports_destination = options.reports_destination ? 1 : 0;
  if (!set_option(socket, SOL_SOCKET, SO_RCVBUF, options.buffer_size) ||
      !set_option(socket, SOL_SOCKET, SO_SNDBUF, options.buffer_size) ||
      !set_option(socket, SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE) ||
      !set_option(socket, SOL_IP, IP_RECVERR, 1) || !set_option(socket, SOL_IP, IP_TOS, ecn) ||
      !set_option(socket, SOL_IP, IP_RECVTOS, 1)) {
    return false;
  }
  if (options.address.is_v4()) return set_option(socket, SOL_IP, IP_PKTINFO, reports_destination);
  return set_option(socket, SOL_IPV6, IPV6_V6ONLY, 0) &&
         set_option(socket, SOL_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_PROBE) &&
         set_option(socket, SOL_IPV6, IPV6_RECVERR, 1) &&
         set_option(socket, SOL_IPV6, IPV6_TCLASS, ecn) &&
         set_option(socket, SOL_IPV6, IPV6_RECVTCLASS, 1) &&
         set_option(socket, SOL_IPV6, IPV6_RECVPKTINFO, reports_destination);
}

[[noreturn]] void refuse_address(const inet::SocketAddress& address, int cause) {
  const char* advice = cause == EADDRINUSE      ? "; choose another port"
                       : cause == EACCES        ? "; choose a port from 1024 up"
                       : cause == EADDRNOTAVAIL ? "; give an address of this host"
                                                : "";
  throw Error(cause == EACCES ? Errc::permission_denied : Errc::wire_unavailable,
              fmt::format("cannot open a UDP socket at {}: {}{}", address.to_string(),
                          std::generic_category().message(cause), advice));
}

}  // namespace

Socket::Socket(const SocketOptions& options)
    : descriptor_(close_on_fork([&options] {
        return ::socket(options.address.family(), SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
      })) {
  if (!descriptor_ || !configure(descriptor(), options)) refuse_address(options.address, errno);
  has_gso_ = set_option(descriptor(), SOL_UDP, UDP_GRO, 1);
}

Socket Socket::bound(const SocketOptions& options) {
  Socket socket(options);
  if (!socket.bind(options.address)) refuse_address(options.address, errno);
  return socket;
}

bool Socket::bind(const inet::SocketAddress& address) noexcept {
  if (::bind(descriptor(), address.get(), address.size()) != 0) return false;
  address_ = inet::SocketAddress::of_socket(descriptor());
  return true;
}

bool Socket::share_port_of(const Socket& owner) noexcept {
  const auto allow_sharing = [&](int value) {
    for (const int socket : {owner.descriptor(), descriptor()}) {
      set_option(socket, SOL_SOCKET, SO_REUSEPORT, value);
    }
  };
  allow_sharing(1);
  const bool is_bound = bind(owner.address());
  allow_sharing(0);
  return is_bound;
}

// Unless it is disconnected first, the kernel keeps the source that it chose for the last peer.
std::optional<inet::SocketAddress> Socket::connect(const inet::SocketAddress& peer) const noexcept {
  const sockaddr nobody{AF_UNSPEC, {}};
  if (::connect(descriptor(), &nobody, sizeof nobody) != 0 ||
      ::connect(descriptor(), peer.get(), peer.size()) != 0) {
    return std::nullopt;
  }
  return inet::SocketAddress::of_socket(descriptor());
}

// The kernel charges a datagram for its whole allocation, a power of two that includes its own
// bookkeeping, and for the `sk_buff`. It gives back what has been read in batches of up to a
// quarter of the buffer.
std::size_t Socket::datagrams_buffered(std::size_t size) const noexcept {
  constexpr std::size_t in_allocation = 448;
  constexpr std::size_t socket_buffer = 256;
  int granted = 0;
  socklen_t length = sizeof granted;
  ::getsockopt(descriptor(), SOL_SOCKET, SO_RCVBUF, &granted, &length);
  return static_cast<std::size_t>(granted - granted / 4) /
         (std::bit_ceil(size + in_allocation) + socket_buffer);
}

std::optional<Socket::Report> Socket::take_report() const noexcept {
  sockaddr_in6 peer{};
  peer.sin6_family = AF_INET6;
  PortUnreachable quoted{};
  iovec room{quoted.data(), quoted.size()};
  ControlBuffer<256> control;
  msghdr message{&peer, sizeof peer, &room, 1, &control, sizeof control, 0};
  const ssize_t size = ::recvmsg(descriptor(), &message, MSG_ERRQUEUE);
  if (size < 0) return std::nullopt;

  Report report{inet::SocketAddress(reinterpret_cast<const sockaddr*>(&peer)), std::nullopt};
  for_each_control_message(message, [&](const cmsghdr& entry) {
    if ((is(entry, SOL_IP, IP_RECVERR) || is(entry, SOL_IPV6, IPV6_RECVERR)) &&
        value_of<sock_extended_err>(entry).ee_errno == ECONNREFUSED && size == std::ssize(quoted)) {
      report.port_unreachable = quoted;
    }
  });
  return report;
}

}  // namespace oriel::drivers::udp
