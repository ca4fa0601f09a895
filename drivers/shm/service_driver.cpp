// The server sends each caller two messages: one with its doorbell, and one with the caller's
// booth.
#include "drivers/shm/service_driver.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "pools/segment.hpp"

namespace oriel::drivers::shm {
namespace {

constexpr std::string_view any_lobby = "oriel lobby ";
constexpr std::string_view lobby_is_open = "oriel lobby 2";  // the number is the wire's version
constexpr std::string_view lobby_is_full = "oriel lobby full";

bool hand_out(const base::Descriptor& socket, std::string_view words,
              const base::Descriptor& segment) noexcept {
  return try_send_local(socket, std::as_bytes(std::span(words)), segment) == success;
}

}  // namespace

// The key keeps strangers out, so the socket need not. Its directory still may.
ShmServiceDriver::ShmServiceDriver(pools::FragmentPool& pool, Counters& counters,
                                   const std::string& address, std::size_t most_clients)
    : pool_(pool),
      counters_(counters),
      listener_(std::in_place, address, Permissions{.mode = 0666}),
      most_doors_(most_clients + burst_size),
      bell_segment_(pools::make_segment("oriel-bell", sizeof(base::Doorbell))),
      servers_bell_(pools::Mapping::shared(bell_segment_, sizeof(base::Doorbell))),
      own_bell_(reinterpret_cast<base::Doorbell*>(servers_bell_.bytes().data())) {
  if (own_bell_ == nullptr) {
    throw Error(Errc::out_of_memory, "cannot make a shared segment; check ulimit -n and -f");
  }
}

ShmServiceDriver::ShmServiceDriver(pools::FragmentPool& pool, Counters& counters,
                                   const std::string& address, Time deadline)
    : pool_(pool), counters_(counters) {
  base::Descriptor socket = dial(address, "the server", Errc::peer_unreachable);
  const auto receive_mapping = [&](std::size_t size) {
    LocalMessage message;
    if (await_readable(socket, deadline)) try_receive_local(socket, message);
    if (message.bytes == lobby_is_full) {
      throw Error(Errc::too_many_clients,
                  fmt::format("the server at '{}' takes no more clients; try later", address));
    }
    if (message.bytes.starts_with(any_lobby) && message.bytes != lobby_is_open) {
      throw Error(Errc::protocol_violation,
                  fmt::format("the server at '{}' runs another release of Oriel; use one for both "
                              "sides",
                              address));
    }
    pools::Mapping mapping = pools::Mapping::shared(message.enclosed, size);
    if (message.bytes == lobby_is_open && !mapping.bytes().empty()) return mapping;
    throw Error(Errc::peer_unreachable,
                fmt::format("no server of Oriel's answered at '{}'", address));
  };
  servers_bell_ = receive_mapping(sizeof(base::Doorbell));
  pools::Mapping pages = receive_mapping(sizeof(RingPair));
  auto& booth = *reinterpret_cast<RingPair*>(pages.bytes().data());
  own_bell_ = &booth.clients_bell;
  doors_.push_back(std::make_unique<ClientLink>(ClientLink{
      std::move(socket), std::move(pages), RingReader(booth.to_client), RingWriter(booth.to_server),
      *reinterpret_cast<base::Doorbell*>(servers_bell_.bytes().data()), std::nullopt}));
  open_.push_back(0);
}

void ShmServiceDriver::accept_clients(Time now) {
  for (std::size_t at = open_.size(); at-- > 0;) {
    if (doors_[open_[at]]->unclaimed_until.value_or(Time::max()) <= now) remove_route(open_[at]);
  }
  for (std::size_t left = listener_ ? burst_size : 0; left > 0; --left) {
    base::Descriptor socket = listener_->accept();
    if (!socket) break;
    welcome(std::move(socket), now);
  }
}

void ShmServiceDriver::welcome(base::Descriptor socket, Time now) {
  constexpr std::chrono::seconds time_to_say_hello(10);
  if (open_.size() >= most_doors_) {
    // Callers without the key must not keep others out, so the oldest of them makes way.
    const auto oldest = std::ranges::find_if(
        open_, [this](Route route) { return doors_[route]->unclaimed_until.has_value(); });
    if (oldest != open_.end()) remove_route(*oldest);
  }
  const base::Descriptor segment = open_.size() < most_doors_
                                       ? pools::make_segment("oriel-booth", sizeof(RingPair))
                                       : base::Descriptor();
  pools::Mapping pages = pools::Mapping::shared(segment, sizeof(RingPair));
  if (pages.bytes().empty()) {
    hand_out(socket, lobby_is_full, base::Descriptor());
    return;
  }
  if (!hand_out(socket, lobby_is_open, bell_segment_) ||
      !hand_out(socket, lobby_is_open, segment)) {
    return;
  }
  auto& booth = *reinterpret_cast<RingPair*>(pages.bytes().data());
  const auto route =
      static_cast<Route>(std::find(doors_.begin(), doors_.end(), nullptr) - doors_.begin());
  if (route == doors_.size()) doors_.emplace_back();
  doors_[route] = std::make_unique<ClientLink>(
      ClientLink{std::move(socket), std::move(pages), RingReader(booth.to_server),
                 RingWriter(booth.to_client), booth.clients_bell, now + time_to_say_hello});
  open_.push_back(route);
}

// The doors take turns, so that a busy one cannot starve the others.
std::size_t ShmServiceDriver::receive(std::span<pools::FragmentPtr> frames) noexcept {
  std::size_t count = 0;
  for (std::size_t turns = open_.size(); turns > 0 && count < frames.size(); --turns) {
    if (++next_open_ >= open_.size()) next_open_ = 0;
    const Route route = open_[next_open_];
    RingReader& in = doors_[route]->in;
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
    ClientLink* door = frame->route < doors_.size() ? doors_[frame->route].get() : nullptr;
    if (door != nullptr && door->out.has_room()) {
      copy_bytes(door->out.frame(), frame->bytes());
      door->out.publish(frame->size());
      door->bell.ring();
    } else {
      ++counters_.dropped_no_room;
    }
    frame.reset();
  }
}

bool ShmServiceDriver::lost(Route route) noexcept {
  return !doors_[route] || has_hung_up(doors_[route]->socket);
}

std::optional<Route> ShmServiceDriver::add_reverse_route(const pools::Fragment& frame) {
  ClientLink* door = doors_[frame.route].get();
  if (door == nullptr || !door->unclaimed_until) return std::nullopt;
  door->unclaimed_until.reset();
  return frame.route;
}

void ShmServiceDriver::remove_route(Route route) noexcept {
  doors_[route].reset();
  std::erase(open_, route);
}

// The door stays unclaimed, and so closes in its own time.
void ShmServiceDriver::reject(const pools::Fragment& frame, pools::FragmentPtr answer) {
  answer->route = frame.route;
  transmit({&answer, 1});
}

}  // namespace oriel::drivers::shm
