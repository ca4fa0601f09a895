// The server sends each new client one message on its socket, with the client's `RingPair`. After
// that, the socket carries only the signals of their doorbells.
#include "drivers/shm/service_driver.hpp"

#include <fmt/core.h>

#include <algorithm>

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
  links_.push_back(std::make_unique<ClientLink>(ClientLink{
      std::move(socket), std::move(pages), RingReader(rings.to_client), RingWriter(rings.to_server),
      rings.clients_bell, rings.servers_bell, std::nullopt}));
  open_.push_back(0);
}

void ShmServiceDriver::accept_clients(Time now) {
  for (std::size_t at = open_.size(); at-- > 0;) {
    if (links_[open_[at]]->handshake_deadline.value_or(Time::max()) <= now) remove_route(open_[at]);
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
  if (open_.size() >= most_links_) {
    // Clients without the key must not lock others out, so the oldest unauthenticated one is
    // dropped.
    const auto oldest = std::ranges::find_if(
        open_, [this](Route route) { return links_[route]->handshake_deadline.has_value(); });
    if (oldest != open_.end()) remove_route(*oldest);
  }
  const base::Descriptor segment = open_.size() < most_links_
                                       ? pools::make_segment("oriel-client", sizeof(RingPair))
                                       : base::Descriptor();
  pools::Mapping pages = pools::Mapping::shared(segment, sizeof(RingPair));
  const auto route =
      static_cast<Route>(std::find(links_.begin(), links_.end(), nullptr) - links_.begin());
  if (pages.bytes().empty() || !sockets_.try_add(socket.get(), route)) {
    send_banner(socket, banner_full, base::Descriptor());
    return;
  }
  if (!send_banner(socket, banner_accepted, segment)) return sockets_.remove(socket.get());
  auto& rings = *reinterpret_cast<RingPair*>(pages.bytes().data());
  if (route == links_.size()) links_.emplace_back();
  links_[route] = std::make_unique<ClientLink>(ClientLink{
      std::move(socket), std::move(pages), RingReader(rings.to_server), RingWriter(rings.to_client),
      rings.servers_bell, rings.clients_bell, now + handshake_timeout});
  open_.push_back(route);
}

// Clients are polled round-robin, so that a busy one cannot starve the others.
std::size_t ShmServiceDriver::receive(std::span<pools::FragmentPtr> frames) noexcept {
  std::size_t count = 0;
  for (std::size_t turns = open_.size(); turns > 0 && count < frames.size(); --turns) {
    if (++next_open_ >= open_.size()) next_open_ = 0;
    const Route route = open_[next_open_];
    RingReader& in = links_[route]->in;
    for (std::size_t left = frames.size() - count; left > 0 && !in.empty(); --left) {
      const RingReader::Label label = in.label();
      if (!label.is_sound() || label.size > largest_frame) {
        ++counters_.dropped_malformed;
      } else if (pools::FragmentPtr frame = pool_.take_copy(in.frame(label))) {
        frame->route = route;
        frames[count++] = std::move(frame);
      } else {
        return count;
      }
      in.pop(label);
    }
  }
  return count;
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
void ShmServiceDriver::arm() noexcept {
  sockets_.for_each_readable([this](std::uint32_t id) {
    if (id == listener_id) {
      has_clients_waiting_ = true;
    } else if (const base::Descriptor& socket = links_[id]->socket;
               !SocketDoorbell::take_signal(socket)) {
      sockets_.remove(socket.get());
    }
  });
  is_newly_armed_ = false;
  for (const Route route : open_) is_newly_armed_ |= links_[route]->own_bell.arm();
}

bool ShmServiceDriver::lost(Route route) noexcept {
  return !links_[route] || has_hung_up(links_[route]->socket);
}

std::optional<Route> ShmServiceDriver::add_reverse_route(const pools::Fragment& frame) {
  ClientLink* link = links_[frame.route].get();
  if (link == nullptr || !link->handshake_deadline) return std::nullopt;
  link->handshake_deadline.reset();
  return frame.route;
}

void ShmServiceDriver::remove_route(Route route) noexcept {
  if (links_[route]) sockets_.remove(links_[route]->socket.get());
  links_[route].reset();
  std::erase(open_, route);
}

// The client stays unauthenticated, so `accept_clients` drops it at its deadline.
void ShmServiceDriver::reject(const pools::Fragment& frame, pools::FragmentPtr answer) {
  answer->route = frame.route;
  transmit({&answer, 1});
}

}  // namespace oriel::drivers::shm
