#include "drivers/dpdk/ethdev_driver.hpp"

#include <rte_ethdev.h>
#include <sodium.h>

#include <algorithm>
#include <array>
#include <bit>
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

// `unwrap` left them in the headroom.
const inet::UdpHeaders& headers_of(const Fragment& received) noexcept {
  return *reinterpret_cast<const inet::UdpHeaders*>(received.data() - sizeof(inet::UdpHeaders));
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
                              base::Descriptor peer_socket) {
  peers_.push_back({port, peer, peer.ip, std::nullopt, nullptr, std::move(peer_socket)});
  if (shared_port_ != nullptr && peer.ip == config_.self.ip) {
    peers_.back().headers.emplace(config_.self, peer, inet::Offloads{});
  }
  const auto route = static_cast<Route>(peers_.size() - 1);
  by_peer_.add(route, {peer.ip, peer.port});
  by_next_hop_.add(route, peer.ip);
  return route;
}

void EthdevDriver::redirect(Route route, const inet::UdpAddress& peer,
                            rte_be32_t next_hop) noexcept {
  Peer& entry = peers_[route];
  by_peer_.change(route, {entry.peer.ip, entry.peer.port}, {peer.ip, peer.port});
  by_next_hop_.change(route, entry.next_hop, next_hop);
  entry.peer = peer;
  entry.next_hop = next_hop;
}

Route EthdevDriver::add_route_through(rte_be32_t gateway, std::size_t port,
                                      const inet::UdpAddress& peer) {
  const Route route = add_route(port, peer);
  redirect(route, peer, gateway);
  peers_[route].is_routed = gateway != peer.ip;
  return route;
}

Sender EthdevDriver::sender_of(const Fragment& frame) const noexcept {
  const inet::UdpHeaders& headers = headers_of(frame);
  const std::array<std::uint32_t, 5> words{headers.ip.src_addr, headers.udp.src_port};
  return std::bit_cast<Sender>(words);
}

// Replies go to the MAC address of the frame's last hop.
std::optional<Route> EthdevDriver::add_reverse_route(const Fragment& frame) {
  const inet::UdpHeaders& headers = headers_of(frame);
  const inet::UdpAddress peer{headers.ether.src_addr, headers.ip.src_addr, headers.udp.src_port};
  if (free_routes_.empty()) {
    free_routes_.reserve(peers_.size() + 1);  // so `remove_route` never allocates
    free_routes_.push_back(add_route(0, peer));
  }
  const Route route = free_routes_.back();
  free_routes_.pop_back();
  redirect(route, peer, peer.ip);
  Peer& entry = peers_[route];
  entry.port_unreachable.reset();
  entry.has_host_answered = false;
  entry.is_routed = headers.ip.time_to_live < inet::first_time_to_live;
  address(entry);
  return route;
}

Capabilities EthdevDriver::capabilities() const noexcept {
  return {.max_payload = config_.mtu - inet::udp_overhead,
          .receive_frames = config_.receive_frames,
          .attaches_user_memory = config_.attaches_user_memory,
          .pinned_memory = config_.pinned_memory,
          .accepts_gso = config_.accepts_gso,
          .encrypts = config_.encrypts,
          .captures = config_.capture != nullptr};
}

PathInfo EthdevDriver::path_info(Route route) const noexcept {
  const Peer& entry = peers_[route];
  const bool is_remote = config_.reaches_other_hosts && entry.peer.ip != config_.self.ip;
  return {config_.mtu - inet::udp_overhead, is_remote && config_.yields_to_congestion, is_remote};
}

std::size_t EthdevDriver::receive(std::span<FragmentPtr> frames) noexcept {
  std::size_t count = 0;
  // The ports are polled round-robin, so that a busy one cannot starve the others.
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
  if (arrived != 0 && shared_port_ == nullptr) links_[link].port->wakeup(0).note_frames();
  std::size_t count = 0;
  for (std::size_t i = 0; i < arrived; ++i) {
    has_received_ = true;
    FragmentPtr frame = Fragment::adopt(mbufs[i]);
    if (frame->mbuf.nb_segs != 1) [[unlikely]]
      join_segments(*frame);
    const inet::FrameClass kind = inet::unwrap(*frame, links_[link].self);
    if (kind == inet::FrameClass::datagram) [[likely]] {
      frames[count++] = std::move(frame);
    } else {
      handle_other(link, kind, std::move(frame));
    }
  }
  return count;
}

void EthdevDriver::handle_other(std::size_t link, inet::FrameClass kind,
                                FragmentPtr frame) noexcept {
  const inet::UdpAddress& self = links_[link].self;
  const auto arp = kind == inet::FrameClass::arp ? inet::read_arp(*frame, self) : std::nullopt;
  const auto report =
      kind == inet::FrameClass::icmp ? inet::read_icmp_report(*frame) : std::nullopt;
  if (report) {
    on_icmp_report(*report);
  } else if (arp) {
    if (arp->is_request && config_.owns_address) {
      inet::write_arp_reply(*frame, self, arp->sender);
      send(link, std::move(frame));
    }
    learn_mac(link, arp->sender);
  } else if (kind == inet::FrameClass::icmp && config_.owns_address &&
             inet::turn_into_echo_reply(*frame, self)) {
    send(link, std::move(frame));
  } else {
    ++(kind == inet::FrameClass::malformed ? counters_.dropped_malformed
                                           : counters_.dropped_foreign);
  }
}

void EthdevDriver::transmit(std::span<FragmentPtr> frames) noexcept {
  std::array<rte_mbuf*, burst_size> mbufs;
  std::size_t count = 0;
  std::size_t link = 0;
  for (FragmentPtr& frame : frames) {
    Peer& entry = peers_[frame->route];
    if (!entry.headers) [[unlikely]] {
      resolve(entry, *frame);
      frame.reset();
      continue;
    }
    if (entry.link != link && count > 0) send(link, {mbufs.data(), std::exchange(count, 0)});
    link = entry.link;
    entry.headers->wrap(*frame);
    mbufs[count++] = &frame.release()->mbuf;
  }
  if (count > 0) send(link, {mbufs.data(), count});
}

// The transport retransmits unacknowledged frames, which also repeats a lost ARP request.
void EthdevDriver::resolve(Peer& entry, const Fragment& frame) noexcept {
  entry.waiting = pool_.take_copy(frame.bytes(), frame.tail());
  if (config_.arp_table != nullptr) {
    config_.arp_table->ask(entry.next_hop);
    look_up_in_kernel(entry);
  } else if (FragmentPtr request = pool_.take_max(pools::Purpose::control)) {
    inet::write_arp_request(*request, links_[entry.link].self, entry.next_hop);
    send(entry.link, std::move(request));
  }
}

bool EthdevDriver::look_up_in_kernel(const Peer& entry) noexcept {
  const std::optional<rte_ether_addr> mac = config_.arp_table->find(entry.next_hop);
  if (mac) learn_mac(entry.link, {*mac, entry.next_hop});
  return mac.has_value();
}

void EthdevDriver::address(Peer& entry) noexcept {
  const Link& link = links_[entry.link];
  entry.headers.emplace(link.self, entry.peer, link.offloads,
                        config_.yields_to_congestion ? inet::Ecn::capable : inet::Ecn::off);
}

// A report must quote both UDP ports, which an off-path attacker has to guess.
void EthdevDriver::on_icmp_report(const inet::IcmpReport& report) noexcept {
  if (report.from.ip != config_.self.ip || report.from.port != config_.self.port) return;
  by_peer_.for_each({report.to.ip, report.to.port}, [&](Route route) {
    Peer& entry = peers_[route];
    entry.has_host_answered |= report.kind == inet::IcmpReport::Kind::host_is_up &&
                               std::ranges::equal(report.payload, probe_secret_);
    if (report.kind == inet::IcmpReport::Kind::no_listener &&
        report.payload.size() >= sizeof(PortUnreachable)) {
      copy_bytes(entry.port_unreachable.emplace().data(),
                 report.payload.first(sizeof(PortUnreachable)));
    }
  });
}

void EthdevDriver::probe_host(Route route) noexcept {
  const Peer& entry = peers_[route];
  FragmentPtr probe = entry.headers ? pool_.take_max(pools::Purpose::control) : nullptr;
  if (!probe) return;
  inet::write_probe(*probe, links_[entry.link].self, entry.peer, probe_secret_);
  send(entry.link, std::move(probe));
}

void EthdevDriver::learn_mac(std::size_t link, const inet::UdpAddress& sender) noexcept {
  by_next_hop_.for_each(sender.ip, [&](Route route) {
    Peer& entry = peers_[route];
    if (entry.link != link) return;
    entry.peer.mac = sender.mac;
    address(entry);
    if (entry.waiting) {
      entry.headers->wrap(*entry.waiting);
      send(link, std::move(entry.waiting));
    }
  });
}

// A ring holds more than a peer's window, so a full one means that the peer has stopped polling.
// The rest is dropped: queuing it would block other peers, and could outlive its zero-copy memory.
void EthdevDriver::send(std::size_t link, std::span<rte_mbuf*> mbufs) noexcept {
  if (shared_port_ != nullptr) return shared_port_->transmit(mbufs);
  const std::size_t sent = links_[link].port->transmit(0, mbufs);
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
  const Peer& entry = peers_[route];
  if (shared_port_ != nullptr) return shared_port_->is_gone(entry.peer);
  return entry.peer_socket && has_hung_up(entry.peer_socket);
}

// Refreshes one peer's MAC address for each call, since addresses seldom move. A routed client is
// skipped, because its next hop is known only from its frames.
void EthdevDriver::recheck_address(Time now) noexcept {
  next_address_check_ = now + std::chrono::milliseconds(250);
  const auto route = static_cast<Route>(addresses_checked_++ % peers_.size());
  const Peer& entry = peers_[route];
  const bool is_reverse_route = entry.is_routed && entry.next_hop == entry.peer.ip;
  if (entry.headers && path_info(route).is_remote && !is_reverse_route &&
      !look_up_in_kernel(entry)) {
    config_.arp_table->ask(entry.next_hop);
  }
}

bool EthdevDriver::link_failed(Time now) noexcept {
  if (config_.arp_table != nullptr && now >= next_address_check_) recheck_address(now);
  if (!config_.link_timeout) return false;
  // Querying the link may wait for the NIC's firmware, so it is done only after a second without
  // frames.
  if (now >= next_link_check_) {
    next_link_check_ = now + std::chrono::seconds(1);
    const bool has_received = std::exchange(has_received_, false);
    if (has_received ||
        (shared_port_ != nullptr ? shared_port_->link_up() : links_.front().port->link_up())) {
      link_down_since_.reset();
    } else if (!link_down_since_) {
      link_down_since_ = now;
    }
    has_link_failed_ = link_down_since_ && now - *link_down_since_ >= *config_.link_timeout;
  }
  return has_link_failed_ && !has_received_;
}

}  // namespace oriel::drivers::dpdk
