#include "drivers/udp/socket_driver.hpp"

#include <algorithm>

namespace oriel::drivers::udp {
namespace {

Capabilities capabilities_of(const Socket& socket, const DriverConfig& config) noexcept {
  // More frames in the buffer would only push each other out of the cache.
  constexpr std::size_t most_buffered = 256;
  // A wildcard takes IPv4 too, whose headers are the shorter.
  const inet::SocketAddress& address = socket.address();
  const std::size_t max_payload =
      config.mtu - header_size(address.is_wildcard() ? inet::SocketAddress() : address);
  return {.max_payload = max_payload,
          .receive_frames =
              std::clamp<std::size_t>(socket.datagrams_buffered(max_payload), 4, most_buffered),
          .attaches_user_memory = true,
          .burst_frames = std::min(most_gso_bytes / max_payload, max_burst_size),
          .sends_gso = socket.has_gso(),
          .host_jitter = std::chrono::microseconds(200),
          .receives_by_system_call = true,
          .encrypts = config.encrypts,
          .captures = !config.capture_directory.empty()};
}

}  // namespace

SocketDriver::SocketDriver(DriverConfig config, pools::FragmentPool& pool, Counters& counters)
    : config_(std::move(config)),
      socket_(Socket::bound(config_.socket)),
      connected_(socket_, config_.socket),
      capabilities_(capabilities_of(socket_, config_)),
      receiver_(pool, counters, capabilities_.max_payload),
      sender_(socket_, counters),
      connected_sender_(connected_.socket(), counters) {
  if (capabilities_.captures) capture_.emplace(config_.capture_directory);
}

Route SocketDriver::add_route(const inet::SocketAddress& peer, const inet::SocketAddress& source) {
  return add_peer({peer, {}}, source);
}

Sender SocketDriver::sender_of(const pools::Fragment& frame) const noexcept {
  const inet::SocketAddress& peer = ReceiveSlot::flow_of(frame).peer;
  Sender sender{static_cast<std::byte>(peer.family()), static_cast<std::byte>(peer.port() >> 8),
                static_cast<std::byte>(peer.port())};
  copy_bytes(&sender[4], peer.ip());
  return sender;
}

// The reply leaves from the address that was dialled, or a firewall before the client would drop
// it.
std::optional<Route> SocketDriver::add_reverse_route(const pools::Fragment& frame) {
  const Flow& flow = ReceiveSlot::flow_of(frame);
  return add_peer(flow, flow.local.is_wildcard() ? address() : flow.local);
}

Route SocketDriver::add_peer(const Flow& flow, const inet::SocketAddress& source) {
  if (free_routes_.empty()) {
    peers_.emplace_back();
    free_routes_.reserve(peers_.capacity());  // so `remove_route` never allocates
    free_routes_.push_back(static_cast<Route>(peers_.size() - 1));
  }
  std::size_t mtu = config_.mtu;
  for (const inet::HostAddress& own : config_.addresses) {
    if (own.ip.has_ip_of(source)) mtu = std::min(mtu, own.mtu);
  }
  const Route route = free_routes_.back();
  free_routes_.pop_back();
  peers_[route] = {flow, static_cast<std::uint16_t>(mtu - header_size(flow.peer))};
  return route;
}

// A peer on this host counts as remote too, since its death is just as silent, and its socket's
// buffer is a queue that many senders share.
PathInfo SocketDriver::path_info(Route route) const noexcept {
  return {.max_payload = peers_[route].max_payload,
          .is_shared = config_.socket.is_ecn_capable,
          .is_remote = true};
}

std::size_t SocketDriver::receive(std::span<pools::FragmentPtr> frames) noexcept {
  std::size_t count =
      connected_.is_bound() ? receive_from_either(frames) : receive_from(socket_, frames);
  if (count == 0) {
    if (connected_.follow_busiest()) read_order_ = {&socket_, &connected_.socket()};
    return 0;
  }
  if (race_) [[unlikely]]
    count = drop_losers_frames(frames.first(count));
  if (capture_) capture(Direction::in, frames.first(count));
  return count;
}

// The socket that last had frames is read first, but gives way after a few reads in a row.
std::size_t SocketDriver::receive_from_either(std::span<pools::FragmentPtr> frames) noexcept {
  constexpr int longest_turn = 8;
  auto& [first, second] = read_order_;
  if (reads_of_first_ == longest_turn) {
    std::swap(first, second);
    reads_of_first_ = 0;
  }
  if (const std::size_t count = receive_from(*first, frames)) {
    ++reads_of_first_;
    return count;
  }
  reads_of_first_ = 0;
  const std::size_t count = receive_from(*second, frames);
  if (count != 0) std::swap(first, second);
  return count;
}

std::size_t SocketDriver::receive_from(const Socket& socket,
                                       std::span<pools::FragmentPtr> frames) noexcept {
  const std::size_t count = receiver_.receive(socket, frames);
  if (!receiver_.take_failure()) [[likely]]
    return count;
  // An error is reported ahead of the frames that wait, which may be a dead peer's last.
  read_error_queue(socket);
  const std::size_t behind_error = receiver_.receive(socket, frames);
  if (receiver_.take_failure()) read_error_queue(socket);
  return behind_error;
}

void SocketDriver::transmit(std::span<pools::FragmentPtr> frames) noexcept {
  if (race_) [[unlikely]]
    transmit_to_other_entrants(frames);
  if (capture_) capture(Direction::out, frames);
  for (std::span rest = frames; !rest.empty();) {
    const Route route = rest.front()->route;
    std::size_t count = 1;
    while (count < rest.size() && rest[count]->route == route) ++count;
    const Peer& peer = peers_[route];
    connected_.count_burst(peer.flow);
    if (connected_.carries(peer.flow)) {
      connected_sender_.add(nullptr, rest.first(count), peer.accepts_gso);
    } else {
      sender_.add(&peer.flow, rest.first(count), peer.accepts_gso);
    }
    rest = rest.subspan(count);
  }
  if (!connected_sender_.flush()) {
    read_error_queue(connected_.socket());
    if (connected_sender_.take_routing_failure()) connected_.on_unroutable();
  }
  if (!sender_.flush()) read_error_queue(socket_);
  for (pools::FragmentPtr& frame : frames) frame.reset();
}

[[gnu::cold]] void SocketDriver::capture(Direction direction,
                                         std::span<const pools::FragmentPtr> frames) noexcept {
  for (const pools::FragmentPtr& frame : frames) {
    const auto& [peer, local] =
        direction == Direction::in ? ReceiveSlot::flow_of(*frame) : peers_[frame->route].flow;
    const inet::SocketAddress own =
        local.is_wildcard() ? address() : local.with_port(address().port());
    capture_->write_datagram(direction, own, peer, frame->bytes(), frame->tail());
  }
}

std::size_t SocketDriver::drop_losers_frames(std::span<pools::FragmentPtr> frames) noexcept {
  std::size_t kept = 0;
  for (pools::FragmentPtr& slot : frames) {
    pools::FragmentPtr frame = std::move(slot);
    if (!race_->has_lost(ReceiveSlot::flow_of(*frame).peer)) frames[kept++] = std::move(frame);
  }
  return kept;
}

void SocketDriver::on_peer_proven(const pools::Fragment& frame) noexcept {
  const auto route = race_ ? race_->finish(ReceiveSlot::flow_of(frame).peer) : std::nullopt;
  if (route) peers_[race_->route()] = {peers_[*route].flow, peers_[*route].max_payload};
}

void SocketDriver::transmit_to_other_entrants(std::span<pools::FragmentPtr> frames) noexcept {
  for (const AddressRace::Entrant& entrant : race_->others()) {
    sender_.add(&peers_[entrant.route].flow, frames, false);
    if (!sender_.flush()) read_error_queue(socket_);
  }
}

// The bound keeps a flood of ICMP from holding the engine. Entries that are left fail another call.
[[gnu::cold]] void SocketDriver::read_error_queue(const Socket& socket) noexcept {
  for (std::size_t left = 4 * max_burst_size; left > 0; --left) {
    const std::optional<Socket::Report> report = socket.take_report();
    if (!report) return;
    if (!report->port_unreachable) continue;
    for (Peer& peer : peers_) {
      if (peer.flow.peer == report->peer) peer.port_unreachable = report->port_unreachable;
    }
  }
}

void SocketDriver::probe_host(Route route) noexcept {
  read_probe_replies();  // before the oldest probe gives way to this one
  prober_.probe(address(), peers_[route].flow.peer);
}

bool SocketDriver::take_probe_reply(Route route) noexcept {
  read_probe_replies();
  return std::exchange(peers_[route].has_host_answered, false);
}

void SocketDriver::read_probe_replies() noexcept {
  while (const std::optional<inet::SocketAddress> host = prober_.take_answer()) {
    for (Peer& peer : peers_) peer.has_host_answered |= peer.flow.peer.has_ip_of(*host);
  }
}

}  // namespace oriel::drivers::udp
