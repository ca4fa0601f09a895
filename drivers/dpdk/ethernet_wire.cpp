#include "drivers/dpdk/ethernet_wire.hpp"

#include <fmt/core.h>

#include "drivers/inet/udp_address.hpp"

namespace oriel::drivers::dpdk {

Driver& EthernetWire::open(pools::FragmentPool& pool, Counters& counters, const JobInfo& job) {
  rank_ = job.rank;
  std::unique_ptr<Port> port = start({pool.receive_pool()});
  redirection_ = admit(self_.port);
  EthdevConfig config = config_for(*port);
  config.capture = port->capture_file();
  config.pinned_memory = pin_through(*port);
  driver_.emplace(config, pool, counters).add_port(std::move(port));
  return *driver_;
}

std::string EthernetWire::address() const { return inet::format_rank_address(self_); }

void EthernetWire::check_own(const inet::UdpAddress& wanted) const {
  if (wanted.ip == 0 || wanted.ip == self_.ip) return;
  throw Error(Errc::bad_option,
              fmt::format("cannot listen at {}, since the wire's address is {}; give that, or "
                          "0.0.0.0",
                          inet::format_ip(wanted.ip), inet::format_ip(self_.ip)));
}

void EthernetWire::listen_at(const inet::SocketAddress& address) {
  const inet::UdpAddress wanted = inet::to_udp_address(address);
  check_own(wanted);
  if (wanted.port == self_.port) return;
  self_.port = wanted.port;
  reservation_ = reserve(self_.port);
}

Route EthernetWire::route_to(std::string_view who, const inet::SocketAddress& address) {
  const inet::UdpAddress peer = inet::to_udp_address(address);
  return driver_->add_route_through(next_hop(who, peer), 0, peer);
}

Error EthernetWire::unreachable(std::string_view who, const inet::UdpAddress& peer,
                                std::string_view why) {
  return {Errc::peer_unreachable,
          fmt::format("{} is at '{}', {}", who, inet::format_rank_address(peer), why)};
}

}  // namespace oriel::drivers::dpdk
