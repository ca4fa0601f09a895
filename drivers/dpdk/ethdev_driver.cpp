#include "drivers/dpdk/ethdev_driver.hpp"

#include <poll.h>
#include <rte_ethdev.h>
#include <sodium.h>

#include <algorithm>
#include <array>
#include "drivers/local_socket.hpp"

namespace oriel::drivers::dpdk {

using pools::Fragment;
using pools::FragmentPtr;

namespace {

// e1000 fills only a power of two of each buffer, so it splits a jumbo frame that the first one
// could hold. A frame that is really too long stays split, and counts as malformed.
[[gnu::noinline]] void join_segments(Fragment& frame) noexcept {
  rte_pktmbuf_linearize(&frame.mbuf);
}

}  // namespace

EthdevDriver::EthdevDriver(const EthdevConfig& config, pools::FragmentPool& pool,
                           Counters& counters) noexcept
    : config_(config), pool_(pool), counters_(counters) {
  randombytes_buf(probe_secret_.data(), probe_secret_.size());
}

std::size_t EthdevDriver::add_port(std::unique_ptr<Port> port) {
  links_.push_back({port->id(),
                    {port->mac(), config_.self.ip, config_.self.port},
                    port->offloads(),
                    std::move(port)});
  return links_.size() - 1;
}

void EthdevDriver::add_shared_port(SharedPort& shared_port) {
  shared_port_ = &shared_port;
  links_.push_back({0, config_.self, {}, nullptr});
}

Route EthdevDriver::add_route(std::size_t port, const inet::UdpAddress& peer,
                              base::Descriptor lifeline) {
  neighbours_.push_back(
      {port, peer, peer.ip, std::nullopt, nullptr, std::move(lifeline), config_.mtu});
  if (shared_port_ != nullptr && peer.ip == config_.self.ip) {
    neighbours_.back().headers.emplace(config_.self, peer, inet::Offloads{});
  }
  return static_cast<Route>(neighbours_.size() - 1);
}

Route EthdevDriver::add_route_through(rte_be32_t gateway, std::size_t port,
                                      const inet::UdpAddress& peer) {
  const Route route = add_route(port, peer);
  neighbours_[route].next_hop = gateway;
  neighbours_[route].is_routed = gateway != peer.ip;
  return route;
}

// The headers are still there, before the payload. Answers retrace the frame's last hop.
std::optional<Route> EthdevDriver::add_reverse_route(const Fragment& frame) {
  const auto& headers =
      *reinterpret_cast<const inet::UdpHeaders*>(frame.data() - sizeof(inet::UdpHeaders));
  const inet::UdpAddress peer{headers.ether.src_addr, headers.ip.src_addr, headers.udp.src_port};
  if (forgotten_.empty()) {
    forgotten_.reserve(neighbours_.size() + 1);  // so that forgetting never allocates
    forgotten_.push_back(add_route(0, peer));
  }
  const Route route = forgotten_.back();
  forgotten_.pop_back();
  Neighbour& neighbour = neighbours_[route];
  neighbour.peer = peer;
  neighbour.next_hop = peer.ip;
  neighbour.mtu = config_.mtu;
  neighbour.port_unreachable.reset();
  neighbour.has_host_answered = false;
  neighbour.is_routed = headers.ip.time_to_live < inet::first_time_to_live;
  address(neighbour);
  return route;
}

Capabilities EthdevDriver::capabilities() const noexcept {
  return {config_.mtu - inet::udp_overhead, config_.receive_frames, config_.attaches_user_memory,
          config_.pinned_memory};
}

PathInfo EthdevDriver::path_info(Route route) const noexcept {
  const Neighbour& neighbour = neighbours_[route];
  const bool is_remote = config_.reaches_other_hosts && neighbour.peer.ip != config_.self.ip;
  return {neighbour.mtu - inet::udp_overhead, neighbour.is_routed,
          is_remote && config_.yields_to_congestion, is_remote};
}

std::size_t EthdevDriver::receive(std::span<FragmentPtr> frames) noexcept {
  std::size_t count = 0;
  // The ports take turns, so that a busy one cannot starve the others.
  for (std::size_t turns = links_.size(); turns > 0 && count < frames.size(); --turns) {
    count += receive_from(next_link_, frames.subspan(count));
    if (++next_link_ == links_.size()) next_link_ = 0;
  }
  return count;
}

std::size_t EthdevDriver::receive_from(std::size_t link, std::span<FragmentPtr> frames) noexcept {
  std::array<rte_mbuf*, burst_size> mbufs;
  const auto room = static_cast<std::uint16_t>(std::min(frames.size(), burst_size));
  const std::size_t arrived = shared_port_ != nullptr
                                  ? shared_port_->receive({mbufs.data(), room})
                                  : rte_eth_rx_burst(links_[link].id, 0, mbufs.data(), room);
  std::size_t count = 0;
  for (std::size_t i = 0; i < arrived; ++i) {
    has_heard_ = true;
    FragmentPtr frame = Fragment::adopt(mbufs[i]);
    if (frame->mbuf.nb_segs != 1) [[unlikely]]
      join_segments(*frame);
    const inet::FrameClass arrival = inet::unwrap(*frame, links_[link].self);
    if (arrival == inet::FrameClass::datagram) [[likely]] {
      frames[count++] = std::move(frame);
    } else {
      handle_other(link, arrival, std::move(frame));
    }
  }
  return count;
}

void EthdevDriver::handle_other(std::size_t link, inet::FrameClass arrival,
                                FragmentPtr frame) noexcept {
  const inet::UdpAddress& self = links_[link].self;
  const auto arp = arrival == inet::FrameClass::arp ? inet::read_arp(*frame, self) : std::nullopt;
  const auto report =
      arrival == inet::FrameClass::icmp ? inet::read_icmp_report(*frame) : std::nullopt;
  if (report) {
    on_icmp_report(*report);
  } else if (arp) {
    if (arp->is_request && config_.owns_address) {
      inet::write_arp_reply(*frame, self, arp->sender);
      send(link, std::move(frame));
    }
    learn(link, arp->sender);
  } else if (arrival == inet::FrameClass::icmp && config_.owns_address &&
             inet::turn_into_echo_reply(*frame, self)) {
    send(link, std::move(frame));
  } else {
    ++(arrival == inet::FrameClass::malformed ? counters_.dropped_malformed
                                              : counters_.dropped_foreign);
  }
}

void EthdevDriver::transmit(std::span<FragmentPtr> frames) noexcept {
  std::array<rte_mbuf*, burst_size> mbufs;
  std::size_t count = 0;
  std::size_t link = 0;
  for (FragmentPtr& frame : frames) {
    Neighbour& neighbour = neighbours_[frame->route];
    if (!neighbour.headers) [[unlikely]] {
      resolve(neighbour, *frame);
      frame.reset();
      continue;
    }
    if (neighbour.link != link && count > 0) send(link, {mbufs.data(), std::exchange(count, 0)});
    link = neighbour.link;
    neighbour.headers->wrap(*frame);
    mbufs[count++] = &frame.release()->mbuf;
  }
  if (count > 0) send(link, {mbufs.data(), count});
}

// The transport resends what gets no answer, which also repeats a lost request.
void EthdevDriver::resolve(Neighbour& neighbour, const Fragment& frame) noexcept {
  neighbour.waiting = pool_.take_copy(frame.bytes(), frame.tail());
  if (config_.arp_table != nullptr) {
    config_.arp_table->ask(neighbour.next_hop);
    consult_kernel(neighbour);
  } else if (FragmentPtr request = pool_.take_max(pools::Purpose::control)) {
    inet::write_arp_request(*request, links_[neighbour.link].self, neighbour.next_hop);
    send(neighbour.link, std::move(request));
  }
}

bool EthdevDriver::consult_kernel(const Neighbour& neighbour) noexcept {
  const std::optional<rte_ether_addr> mac = config_.arp_table->find(neighbour.next_hop);
  if (mac) learn(neighbour.link, {*mac, neighbour.next_hop});
  return mac.has_value();
}

void EthdevDriver::address(Neighbour& neighbour) noexcept {
  const Link& link = links_[neighbour.link];
  neighbour.headers.emplace(link.self, neighbour.peer, link.offloads,
                            config_.yields_to_congestion ? inet::Ecn::capable : inet::Ecn::off);
}

// A report must name both ports, which someone who cannot see the traffic has to guess.
void EthdevDriver::on_icmp_report(const inet::IcmpReport& report) noexcept {
  const auto is_at = [](const inet::UdpAddress& a, const inet::UdpAddress& b) {
    return a.ip == b.ip && a.port == b.port;
  };
  if (!is_at(report.from, config_.self)) return;
  for (Neighbour& neighbour : neighbours_) {
    if (!is_at(report.to, neighbour.peer)) continue;
    neighbour.has_host_answered |= report.kind == inet::IcmpReport::Kind::host_is_up &&
                                   std::ranges::equal(report.payload, probe_secret_);
    if (report.kind == inet::IcmpReport::Kind::too_long && neighbour.is_routed) {
      neighbour.mtu = std::min(neighbour.mtu, report.mtu);
    } else if (report.kind == inet::IcmpReport::Kind::no_listener &&
               report.payload.size() >= sizeof(PortUnreachable)) {
      copy_bytes(neighbour.port_unreachable.emplace().data(),
                 report.payload.first(sizeof(PortUnreachable)));
    }
  }
}

void EthdevDriver::probe_host(Route route) noexcept {
  const Neighbour& neighbour = neighbours_[route];
  FragmentPtr probe = neighbour.headers ? pool_.take_max(pools::Purpose::control) : nullptr;
  if (!probe) return;
  inet::write_probe(*probe, links_[neighbour.link].self, neighbour.peer, probe_secret_);
  send(neighbour.link, std::move(probe));
}

void EthdevDriver::learn(std::size_t link, const inet::UdpAddress& sender) noexcept {
  for (Neighbour& neighbour : neighbours_) {
    if (neighbour.link != link || neighbour.next_hop != sender.ip) continue;
    neighbour.peer.mac = sender.mac;
    address(neighbour);
    if (neighbour.waiting) {
      neighbour.headers->wrap(*neighbour.waiting);
      send(link, std::move(neighbour.waiting));
    }
  }
}

// Rings hold more than a peer's window, so a full one means that the peer has stopped polling. To
// keep the frames would hold up other peers, and outlast the memory attached to them.
void EthdevDriver::send(std::size_t link, std::span<rte_mbuf*> mbufs) noexcept {
  if (shared_port_ != nullptr) return shared_port_->transmit(mbufs);
  const std::size_t sent =
      rte_eth_tx_burst(links_[link].id, 0, mbufs.data(), static_cast<std::uint16_t>(mbufs.size()));
  links_[link].port->count_taken(sent);
  for (rte_mbuf* refused : mbufs.subspan(sent)) {
    rte_pktmbuf_free(refused);
    ++counters_.dropped_no_room;
  }
}

void EthdevDriver::send(std::size_t link, FragmentPtr frame) noexcept {
  rte_mbuf* mbuf = &frame.release()->mbuf;
  send(link, {&mbuf, 1});
}

bool EthdevDriver::lost(Route route) noexcept {
  const Neighbour& neighbour = neighbours_[route];
  if (shared_port_ != nullptr) return shared_port_->is_gone(neighbour.peer);
  return neighbour.lifeline && has_hung_up(neighbour.lifeline);
}

// One at a time, since an address seldom moves to another machine. A routed client's next hop is
// known only from its frames.
void EthdevDriver::recheck_address(Time now) noexcept {
  next_address_check_ = now + std::chrono::milliseconds(250);
  const auto route = static_cast<Route>(addresses_checked_++ % neighbours_.size());
  const Neighbour& neighbour = neighbours_[route];
  const bool is_retraced = neighbour.is_routed && neighbour.next_hop == neighbour.peer.ip;
  if (neighbour.headers && path_info(route).is_remote && !is_retraced &&
      !consult_kernel(neighbour)) {
    config_.arp_table->ask(neighbour.next_hop);
  }
}

bool EthdevDriver::link_failed(Time now) noexcept {
  if (config_.arp_table != nullptr && now >= next_address_check_) recheck_address(now);
  if (!config_.link_timeout) return false;
  // A driver may wait for its firmware's answer, so it is asked seldom, and only after a silence.
  if (now >= next_link_check_) {
    next_link_check_ = now + std::chrono::seconds(1);
    const bool has_heard = std::exchange(has_heard_, false);
    if (has_heard ||
        (shared_port_ != nullptr ? shared_port_->link_up() : links_.front().port->link_up())) {
      link_down_since_.reset();
    } else if (!link_down_since_) {
      link_down_since_ = now;
    }
    has_link_failed_ = link_down_since_ && now - *link_down_since_ >= *config_.link_timeout;
  }
  return has_link_failed_ && !has_heard_;
}

}  // namespace oriel::drivers::dpdk
