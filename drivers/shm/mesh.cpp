#include "drivers/shm/mesh.hpp"

#include <fmt/core.h>
#include <sodium.h>
#include <sys/socket.h>

#include <algorithm>
#include <boost/align/align_up.hpp>

#include "pools/segment.hpp"

namespace oriel::drivers::shm {
namespace {

using base::Descriptor;
using pools::Mapping;

std::size_t in_whole_pages(std::size_t size) noexcept {
  return boost::alignment::align_up(size, ::getpagesize());
}

std::size_t offset_of_ring(Slot from) noexcept {
  return in_whole_pages(sizeof(NotifyPage)) + from * in_whole_pages(sizeof(Ring));
}

std::uint64_t random_cookie() noexcept {
  std::uint64_t cookie = 0;
  randombytes_buf(&cookie, sizeof cookie);
  return cookie | 1;
}

[[noreturn]] void refuse_segment(Rank owner) {
  throw Error(
      Errc::out_of_memory,
      fmt::format("cannot map the rings of rank {}; check the limits on open files, file "
                  "size and address space (ulimit -n, -f and -v), and the host's free memory",
                  owner));
}

}  // namespace

Mesh::Mesh(const ShmBootstrap& bootstrap, std::span<const std::string> addresses,
           MeshOptions options, Time deadline)
    : options_(options),
      ranks_(bootstrap.neighbours(addresses)),
      own_(static_cast<Slot>(std::ranges::find(ranks_, bootstrap.rank()) - ranks_.begin())),
      cookie_(random_cookie()),
      links_(ranks_.size()) {
  if (size() > most_neighbours) {
    throw Error(Errc::bad_option,
                fmt::format("shm joins at most {} ranks on one host, and this one "
                            "has {}; start fewer",
                            most_neighbours, size()));
  }
  const Descriptor segment = pools::make_segment("oriel-rings", offset_of_ring(size()));
  segment_ = Mapping::shared(segment, offset_of_ring(size()));
  if (segment_.bytes().empty()) refuse_segment(bootstrap.rank());
  signals_.add(own_signal_.get(), own_);

  Link& self = links_[own_];
  self.notify_page = reinterpret_cast<NotifyPage*>(segment_.bytes().data());
  self.ring = &ring_from(own_);
  self.process = ::getpid();
  self.cookie = {reinterpret_cast<std::uintptr_t>(&cookie_), cookie_};
  bootstrap.exchange_segments(
      addresses, segment, self.cookie, deadline,
      [this](Slot slot, ShmBootstrap::Neighbour neighbour) { link(slot, std::move(neighbour)); });
}

void Mesh::link(Slot slot, ShmBootstrap::Neighbour neighbour) {
  Link& link = links_[slot];
  link.notify_mapping = Mapping::shared(neighbour.segment, sizeof(NotifyPage));
  link.ring_pages = Mapping::shared(neighbour.segment, sizeof(Ring), offset_of_ring(own_));
  if (link.notify_mapping.bytes().empty() || link.ring_pages.bytes().empty()) {
    refuse_segment(ranks_[slot]);
  }
  link.notify_page = reinterpret_cast<NotifyPage*>(link.notify_mapping.bytes().data());
  link.ring = reinterpret_cast<Ring*>(link.ring_pages.bytes().data());
  link.process = peer_process(neighbour.socket);
  link.cookie = neighbour.cookie;
  link.socket = std::move(neighbour.socket);
  signals_.add(link.socket.get(), slot);
}

void Mesh::signal(Slot slot) const noexcept {
  slot == own_ ? own_signal_.raise() : SocketDoorbell::signal(links_[slot].socket);
}

// A socket that has closed stays readable, and so must leave the set.
bool Mesh::arm() {
  signals_.for_each_readable([this](Slot slot) {
    if (slot == own_) return own_signal_.lower();
    if (receive_offer(links_[slot]) == Errc::peer_lost) signals_.remove(links_[slot].socket.get());
  });
  return notify_page(own_).doorbell().arm();
}

// The sockets stay open, since the engine may still look at them.
void Mesh::leave() noexcept {
  if (cookie_.exchange(0) == 0) return;
  for (const Link& link : links_) {
    if (link.socket) ::shutdown(link.socket.get(), SHUT_RDWR);
  }
}

Ring& Mesh::ring_from(Slot slot) const noexcept {
  return *reinterpret_cast<Ring*>(segment_.bytes().data() + offset_of_ring(slot));
}

PeerMemory Mesh::memory_of(Slot slot) const noexcept {
  if (!options_.cross_memory_attach) return {};
  return {links_[slot].process, links_[slot].cookie};
}

std::optional<Slot> Mesh::slot_of(Rank rank) const noexcept {
  const auto found = std::ranges::lower_bound(ranks_, rank);
  if (found == ranks_.end() || *found != rank) return std::nullopt;
  return static_cast<Slot>(found - ranks_.begin());
}

Errc Mesh::offer(Slot to, std::uint64_t key, const Descriptor& segment) {
  const Errc outcome =
      try_send_local(links_[to].socket, std::as_bytes(std::span(&key, 1)), segment);
  if (outcome != Errc::would_block) return outcome;
  // The kernel limits a user's descriptors in flight. Every neighbour may be blocked here too, so
  // this one receives its pending offers to avoid a deadlock.
  for (Link& link : links_) {
    while (receive_offer(link) == success) {
    }
  }
  return is_gone(to) ? Errc::peer_lost : Errc::would_block;
}

Errc Mesh::collect(Slot from, std::uint64_t key, Descriptor& segment) {
  Link& link = links_[from];
  const bool was_gone = is_gone(from);  // first, so that its last offer still counts
  for (std::size_t at = 0;; ++at) {
    if (at == link.offers.size()) {
      const Errc outcome = receive_offer(link);
      if (outcome != success) return was_gone ? Errc::peer_lost : outcome;
    }
    if (link.offers[at].first != key) continue;
    segment = std::move(link.offers[at].second);
    link.offers.erase(link.offers.begin() + static_cast<std::ptrdiff_t>(at));
    return success;
  }
}

// Skips the signals of the doorbell, which share the socket.
Errc Mesh::receive_offer(Link& link) {
  if (!link.socket) return Errc::would_block;
  LocalMessage message;
  do {
    const Errc outcome = try_receive_local(link.socket, message);
    if (outcome != success) return outcome;
  } while (message.bytes.size() == SocketDoorbell::signal_size);
  std::uint64_t key = 0;
  if (message.bytes.size() != sizeof key) return Errc::peer_lost;
  std::memcpy(&key, message.bytes.data(), sizeof key);
  link.offers.emplace_back(key, std::move(message.enclosed));
  return success;
}

bool Mesh::is_gone(Slot slot) const noexcept {
  if (slot >= size()) return true;  // read from a corrupted lock word
  return slot != own_ && has_hung_up(links_[slot].socket);
}

}  // namespace oriel::drivers::shm
