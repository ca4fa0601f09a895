#include "drivers/udp/socket_wire.hpp"

#include <fmt/format.h>
#include <net/if.h>
#include <sys/socket.h>

#include <algorithm>
#include <system_error>

#include "drivers/inet/resolver.hpp"
#include "drivers/inet/udp_address.hpp"
#include "drivers/settings.hpp"

namespace oriel::drivers::udp {
namespace {

using inet::HostAddress;
using inet::SocketAddress;

constexpr std::size_t jumbo_mtu = 9000;

std::string list_of(const std::vector<HostAddress>& addresses) {
  std::vector<std::string> entries;
  entries.reserve(addresses.size());
  for (const HostAddress& own : addresses) {
    entries.push_back(
        fmt::format("{}/{} on {}", own.ip.ip_to_string(), own.prefix_length, own.interface));
  }
  return entries.empty() ? "none" : fmt::format("{}", fmt::join(entries, ", "));
}

// `where` is an interface's name, a CIDR block or one address. A host's name could be a mistyped
// interface's, so it is looked up only before a '/'.
std::vector<HostAddress> addresses_matching(std::string_view where, const std::string& what) {
  const auto [ip, bits] = split(where, '/');
  std::optional<SocketAddress> network = SocketAddress::parse_ip(ip);
  const std::string host(ip);
  if (!network && ip != where && inet::is_host(host) && ::if_nametoindex(host.c_str()) == 0) {
    network = inet::first_ipv4_or_any(inet::resolve(what, {host}));
  }
  if (!network && ip != where) {
    throw Error(Errc::bad_option,
                fmt::format("{} has no network before its '/'; give one such as 10.0.0.0/8 or "
                            "fd00::/64",
                            what));
  }
  const auto all_bits = network ? static_cast<unsigned>(8 * network->ip().size()) : 0;
  const unsigned prefix_length =
      ip == where ? all_bits : parse_number("the prefix length of " + what, bits, 0U, all_bits);

  const std::vector<HostAddress> all = inet::host_addresses();
  std::vector<HostAddress> matching;
  std::ranges::copy_if(all, std::back_inserter(matching), [&](const HostAddress& own) {
    return network ? own.ip.is_in(*network, prefix_length) : own.interface == where;
  });
  if (!matching.empty()) return matching;
  throw Error(Errc::wire_unavailable,
              fmt::format("{} matches no address of an interface that is up; this host has {}",
                          what, list_of(all)));
}

// An IPv6 wildcard takes IPv4 too, but a kernel may be without IPv6.
SocketAddress wildcard_for(const std::vector<HostAddress>& addresses) {
  const auto is_v4 = [](const HostAddress& own) { return own.ip.is_v4(); };
  return std::ranges::all_of(addresses, is_v4) ? SocketAddress() : SocketAddress(in6addr_any);
}

}  // namespace

SocketWire::SocketWire(std::string_view name) {
  constexpr int default_buffer = 4 << 20;
  const auto [head, options] = split(name, ',');
  name_ = head;
  const std::string what = fmt::format("the wire '{}'", name);
  const Settings settings(what, options,
                          {"mtu", "port", "buffer", "congestion", "encrypt", "capture"});
  most_mtu_ = settings.number<std::size_t>("mtu", jumbo_mtu, inet::least_mtu, jumbo_mtu);
  socket_.buffer_size = settings.number("buffer", default_buffer, 1 << 16, 1 << 30);
  socket_.is_ecn_capable = settings.is_on("congestion", true);
  encrypts_ = settings.is_on("encrypt", true);
  capture_directory_ = settings.text("capture", "");
  const auto port = settings.number<std::uint16_t>("port", 0, 1, 65535);

  has_every_address_ = head == "udp";
  addresses_ = has_every_address_ ? inet::host_addresses()
                                  : addresses_matching(split(head, ':').second, what);
  socket_.address =
      (has_every_address_ ? wildcard_for(addresses_) : addresses_[0].ip).with_port(port);
}

void SocketWire::choose_family_of(const SocketAddress& other) {
  const auto found = std::ranges::find(addresses_, other.family(),
                                       [](const HostAddress& own) { return own.ip.family(); });
  if (found != addresses_.end()) socket_.address = found->ip.with_port(socket_.address.port());
}

void SocketWire::prepare_to_dial(const SocketAddress& server) {
  if (!has_every_address_) choose_family_of(server);
}

void SocketWire::listen_at(const SocketAddress& wanted) {
  const auto is_wanted = [&](const HostAddress& own) { return own.ip.has_ip_of(wanted); };
  if (has_every_address_ || std::ranges::any_of(addresses_, is_wanted)) {
    socket_.address = wanted;
  } else if (wanted.is_wildcard()) {
    choose_family_of(wanted);
    socket_.address = socket_.address.with_port(wanted.port());
  } else {
    throw Error(Errc::bad_option,
                fmt::format("cannot listen at {}, since the wire '{}' has {}; give such an "
                            "address, or 0.0.0.0",
                            wanted.ip_to_string(), name_, list_of(addresses_)));
  }
  socket_.reports_destination = socket_.address.is_wildcard();
}

std::vector<HostAddress> SocketWire::own_addresses() const {
  const SocketAddress& bound = socket_.address;
  std::vector<HostAddress> own = addresses_;
  std::erase_if(own, [&bound](const HostAddress& one) {
    if (!bound.is_wildcard()) return !one.ip.has_ip_of(bound);
    return bound.is_v4() && !one.ip.is_v4();
  });
  std::ranges::stable_sort(own, {}, [](const HostAddress& one) {
    return std::tuple(one.ip.is_loopback(), !one.has_carrier, -std::int64_t{one.speed});
  });
  return own;
}

// The largest of the socket's interfaces. Loopback's is so large that it counts only if there is no
// other, or else every fragment of the pool would be jumbo.
std::size_t SocketWire::mtu() const {
  std::size_t largest = 0;
  for (const HostAddress& own : own_addresses()) {
    if (!own.ip.is_loopback() || largest == 0) largest = std::max(largest, own.mtu);
  }
  return std::clamp(largest != 0 ? largest : RTE_ETHER_MTU, inet::least_mtu, most_mtu_);
}

pools::PoolSizes SocketWire::pool_sizes(std::size_t frames) const {
  // A rank's frames to itself are of the usual capacity, whatever the MTU.
  const std::size_t capacity = std::max(mtu(), pools::PoolSizes().frame_capacity);
  return {.frames = frames,
          .frame_capacity = capacity,
          .held_by_ports = BatchReceiver::fragments_held,
          .for_ports = false,
          .for_sockets = true};
}

Driver& SocketWire::open(pools::FragmentPool& pool, Counters& counters, const JobInfo& job) {
  rank_ = job.rank;
  return driver_.emplace(
      DriverConfig{socket_, mtu(), own_addresses(), encrypts_, capture_directory_}, pool, counters);
}

std::vector<SocketAddress> SocketWire::candidates() const {
  const SocketAddress& bound = driver_->address();
  if (!bound.is_wildcard()) return {bound};
  std::vector<SocketAddress> found;
  for (const HostAddress& own : own_addresses()) {
    // An IPv6 link-local address means nothing without its interface, which a peer cannot know.
    if (own.ip.is_v4() || !own.ip.is_link_local()) found.push_back(own.ip.with_port(bound.port()));
  }
  return found;
}

std::string SocketWire::address() const {
  const std::vector<SocketAddress> found = candidates();
  return inet::format_rank_address(found.empty() ? driver_->address() : found.front());
}

// Connecting a spare socket sends nothing, and has the kernel look up the route.
Route SocketWire::route_to(std::string_view who, const SocketAddress& peer) {
  const auto unreachable = [&](const std::string& why) {
    return Error(Errc::peer_unreachable,
                 fmt::format("{} is at '{}', {}", who, inet::format_rank_address(peer), why));
  };
  const SocketAddress own = driver_->address().with_port(0);
  if (own.family() != peer.family() && (own.is_v4() || !own.is_wildcard())) {
    throw unreachable(fmt::format("but the wire '{}' is on IPv{}; choose one family with udp:CIDR",
                                  name_, own.is_v4() ? 4 : 6));
  }
  const base::Descriptor spare(::socket(peer.family(), SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!spare || (!own.is_wildcard() && ::bind(spare.get(), own.get(), own.size()) != 0) ||
      ::connect(spare.get(), peer.get(), peer.size()) != 0) {
    const std::string cause = std::generic_category().message(errno);
    throw unreachable(fmt::format("to which no route leads from the wire '{}': {}", name_, cause));
  }
  return driver_->add_route(peer, SocketAddress::of_socket(spare.get()));
}

Route SocketWire::route_to_any(std::string_view who, std::span<const SocketAddress> addresses) {
  std::vector<AddressRace::Entrant> entrants;
  for (const SocketAddress& address : addresses) {
    try {
      entrants.push_back({address, route_to(who, address)});
    } catch (const Error&) {
      if (entrants.empty() && &address == &addresses.back()) throw;
    }
  }
  const Route route = entrants.front().route;
  if (entrants.size() > 1) driver_->start_race(std::move(entrants));
  return route;
}

}  // namespace oriel::drivers::udp
