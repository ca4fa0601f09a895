// The server sends each new client one message on its socket, with the client's `RingPair`. After
// that, the socket carries only the signals of their doorbells.
#include "drivers/shm/service_driver.hpp"

#include <fmt/core.h>

#include <bit>

#include "pools/segment.hpp"

namespace oriel::drivers::shm {
namespace {

constexpr std::string_view banner_prefix = "oriel lobby ";
constexpr std::string_view banner_accepted = "oriel lobby 3";  // the number is the wire's version
constexpr std::string_view banner_full = "oriel lobby full";

bool send_banner(const base::Descriptor& socket, std::string_view banner,
                 const base::Descriptor& segment) noexcept {
  return try_send_local(socket, std::as_bytes(std::span(banner)), segment) == success;
}

pools::Mapping receive_rings(const base::Descriptor& socket, const std::string& address,
                             std::size_t size, Time deadline) {
  LocalMessage message;
  if (await_readable(socket, deadline)) try_receive_local(socket, message);
  if (message.bytes == banner_full) {
    throw Error(Errc::too_many_clients,
                fmt::format("the server at '{}' takes no more clients; try later", address));
  }
  if (message.bytes.starts_with(banner_prefix) && message.bytes != banner_accepted) {
    throw Error(
        Errc::protocol_violation,
        fmt::format("the server at '{}' runs another release of Oriel; use one for both sides",
                    address));
  }
  pools::Mapping mapping = pools::Mapping::shared(message.enclosed, size);
  if (message.bytes == banner_accepted && !mapping.bytes().empty()) return mapping;
  throw Error(Errc::peer_unreachable,
              fmt::format("no server of Oriel's answered at '{}'", address));
}

}  // namespace

// Clients are authenticated by the key, so the socket is open to all. Its directory may restrict
// it.
ShmServiceDriver::ShmServiceDriver(pools::FragmentPool& pool, Counters& counters,
                                   const std::string& address, std::size_t most_clients)
    : pool_(pool),
      counters_(counters),
      listener_(std::in_place, address, Permissions{.mode = 0666}),
      most_links_(most_clients + burst_size) {
  // Edge-triggered, so that a client that cannot be accepted keeps nobody awake.
  sockets_.add(listener_->listener().get(), listener_id, base::EpollSet::Trigger::edge);
}

ShmServiceDriver::ShmServiceDriver(pools::FragmentPool& pool, Counters& counters,
                                   const std::string& address, Time deadline)
    : pool_(pool), counters_(counters) {
  base::Descriptor socket = dial(address, "the server", Errc::peer_unreachable);
  pools::Mapping pages = receive_rings(socket, address, sizeof(RingPair), deadline);
  auto& rings = *reinterpret_cast<RingPair*>(pages.bytes().data());
  sockets_.add(socket.get(), 0);
  links_.push_back(std::make_unique<ClientLink>(
      ClientLink{0, std::move(socket), std::move(pages), RingReader(rings.to_client),
                 RingWriter(rings.to_server), rings.clients_bell, rings.servers_bell}));
  watched_.push_back(*links_[0]);
}

void ShmServiceDriver::accept_clients(Time now) {
  sweep();
  while (!unauthenticated_.empty() && unauthenticated_.front().handshake_deadline <= now) {
    remove_route(unauthenticated_.front().route);
  }
  for (std::size_t left = listener_ ? burst_size : 0; left > 0; --left) {
    base::Descriptor socket = listener_->accept();
    has_clients_waiting_ = static_cast<bool>(socket);
    if (!socket) break;
    set_up_client(std::move(socket), now);
  }
}

void ShmServiceDriver::set_up_client(base::Descriptor socket, Time now) {
  constexpr std::chrono::seconds handshake_timeout(10);
  // Clients without the key must not lock others out, so the oldest unauthenticated one is dropped.
  if (link_count() >= most_links_ && !unauthenticated_.empty()) {
    remove_route(unauthenticated_.front().route);
  }
  if (free_routes_.empty()) {
    free_routes_.reserve(std::bit_ceil(links_.size() + 1));  // so `remove_route` never allocates
    links_.emplace_back();
    free_routes_.push_back(static_cast<Route>(links_.size() - 1));
  }
  const base::Descriptor segment = link_count() < most_links_
                                       ? pools::make_segment("oriel-client", sizeof(RingPair))
                                       : base::Descriptor();
  pools::Mapping pages = pools::Mapping::shared(segment, sizeof(RingPair));
  const Route route = free_routes_.back();
  if (pages.bytes().empty() || !sockets_.try_add(socket.get(), route)) {
    send_banner(socket, banner_full, base::Descriptor());
    return;
  }
  if (!send_banner(socket, banner_accepted, segment)) return sockets_.remove(socket.get());
  auto& rings = *reinterpret_cast<RingPair*>(pages.bytes().data());
  links_[route] = std::make_unique<ClientLink>(
      ClientLink{route, std::move(socket), std::move(pages), RingReader(rings.to_server),
                 RingWriter(rings.to_client), rings.servers_bell, rings.clients_bell});
  free_routes_.pop_back();
  ClientLink& link = *links_[route];
  link.handshake_deadline = now + handshake_timeout;
  unauthenticated_.push_back(link);
  watched_.push_back(link);
}

// Clients are polled round-robin, so that a busy one cannot starve the others. A longer poll looks
// at more idle rings, so that load does not delay an idle client's first frame much.
std::size_t ShmServiceDriver::receive(std::span<pools::FragmentPtr> frames) noexcept {
  constexpr std::size_t least_looks = 4;
  if (are_signals_due_) [[unlikely]]
    take_signals();
  std::size_t count = 0;
  for (auto link = watched_.begin(); link != watched_.end(); ++link) {
    if (link->in.empty() || receive_from(*link, frames, count)) continue;
    watched_.splice(watched_.end(), watched_, watched_.begin(), std::next(link));
    break;
  }
  look_at_idle(least_looks + count);
  return count;
}

// Adds to `count`, and returns whether there is room for more.
bool ShmServiceDriver::receive_from(ClientLink& link, std::span<pools::FragmentPtr> frames,
                                    std::size_t& count) noexcept {
  link.activity = Activity::busy;
  for (std::size_t left = frames.size() - count; left > 0 && !link.in.empty(); --left) {
    const RingReader::Label label = link.in.label();
    if (!label.is_sound() || label.size > largest_frame) {
      ++counters_.dropped_malformed;
    } else if (pools::FragmentPtr frame = pool_.take_copy(link.in.frame(label))) {
      frame->route = link.route;
      frames[count++] = std::move(frame);
    } else {
      return false;
    }
    link.in.pop(label);
  }
  return count < frames.size();
}

// This finds a frame sooner than the signal does, and with no system call.
void ShmServiceDriver::look_at_idle(std::size_t most) noexcept {
  for (; most > 0 && !idle_.empty(); --most) {
    ClientLink& link = idle_.front();
    if (link.in.empty()) {
      idle_.splice(idle_.end(), idle_, idle_.begin());
    } else {
      watch(link);
    }
  }
}

void ShmServiceDriver::watch(ClientLink& link) noexcept {
  if (std::exchange(link.activity, Activity::busy) != Activity::idle) return;
  watched_.splice(watched_.end(), idle_, idle_.iterator_to(link));
}

// A few rings cost a poll less than a signal costs a client, so a small server idles none.
//
// The signals are left to the next `receive`. Taken here, one could no longer end a sleep, while
// its frame is still in the ring.
void ShmServiceDriver::sweep() noexcept {
  constexpr std::size_t most_always_watched = 16;
  are_signals_due_ = !idle_.empty();
  if (link_count() <= most_always_watched) return;
  for (auto next = watched_.begin(); next != watched_.end();) {
    ClientLink& link = *next++;
    if (link.activity == Activity::busy) {
      link.activity = Activity::quiet;
    } else if (link.own_bell.arm() || link.activity == Activity::quiet || !link.in.empty()) {
      has_sweep_armed_ = true;
      link.activity = Activity::armed;
    } else {
      link.activity = Activity::idle;
      idle_.splice(idle_.end(), watched_, watched_.iterator_to(link));
    }
  }
}

void ShmServiceDriver::transmit(std::span<pools::FragmentPtr> frames) noexcept {
  for (pools::FragmentPtr& frame : frames) {
    ClientLink* link = frame->route < links_.size() ? links_[frame->route].get() : nullptr;
    if (link != nullptr && link->out.has_room()) {
      copy_bytes(link->out.frame(), frame->bytes());
      link->out.publish(frame->size());
      link->peers_bell.ring(link->socket);
    } else {
      ++counters_.dropped_no_room;
    }
    frame.reset();
  }
}

// A socket that has closed stays readable, and so must leave the set.
void ShmServiceDriver::take_signals() noexcept {
  are_signals_due_ = false;
  sockets_.for_each_readable([this](std::uint32_t id) {
    if (id == listener_id) {
      has_clients_waiting_ = true;
      return;
    }
    ClientLink& link = *links_[id];
    if (!SocketDoorbell::take_signal(link.socket)) sockets_.remove(link.socket.get());
    watch(link);
  });
}

void ShmServiceDriver::arm() noexcept {
  take_signals();
  is_newly_armed_ = std::exchange(has_sweep_armed_, false);
  for (ClientLink& link : watched_) is_newly_armed_ |= link.own_bell.arm();
}

bool ShmServiceDriver::lost(Route route) noexcept {
  return !links_[route] || has_hung_up(links_[route]->socket);
}

std::optional<Route> ShmServiceDriver::add_reverse_route(const pools::Fragment& frame) {
  ClientLink* link = links_[frame.route].get();
  if (link == nullptr || !link->handshake_hook.is_linked()) return std::nullopt;
  link->handshake_hook.unlink();
  return frame.route;
}

void ShmServiceDriver::remove_route(Route route) noexcept {
  if (!links_[route]) return;
  sockets_.remove(links_[route]->socket.get());
  links_[route].reset();
  free_routes_.push_back(route);
}

// The client stays unauthenticated, so `accept_clients` drops it at its deadline.
void ShmServiceDriver::reject(const pools::Fragment& frame, pools::FragmentPtr answer) {
  answer->route = frame.route;
  transmit({&answer, 1});
}

}  // namespace oriel::drivers::shm
