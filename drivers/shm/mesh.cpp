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

std::uint64_t random_cookie() noexcept {
  std::uint64_t cookie = 0;
  randombytes_buf(&cookie, sizeof cookie);
  return cookie | 1;
}

[[noreturn]] void refuse_segment() {
  throw Error(Errc::out_of_memory,
              "cannot map the rings of this host's ranks; check the limits on open files, file "
              "size and address space (ulimit -n, -f and -v), and the host's free memory");
}

}  // namespace

Mesh::Mesh(const ShmBootstrap& bootstrap, std::span<const std::string> addresses,
           MeshOptions options, Time deadline)
    : options_(options),
      ranks_(bootstrap.neighbours(addresses)),
      own_(static_cast<Slot>(std::ranges::find(ranks_, bootstrap.rank()) - ranks_.begin())),
      page_stride_(in_whole_pages(sizeof(NotifyPage))),
      ring_stride_(in_whole_pages(sizeof(Ring))),
      cookie_(random_cookie()),
      is_mapped_(ranks_.size()) {
  if (size() > most_neighbours) {
    throw Error(Errc::bad_option,
                fmt::format("shm joins at most {} ranks on one host, and this one "
                            "has {}; start fewer",
                            most_neighbours, size()));
  }
  Descriptor segment;
  if (own_ == 0) {
    segment = pools::make_segment("oriel-rings", offset_of_ring(size(), 0));
    if (!segment) refuse_segment();
  }
  host_ =
      bootstrap.meet_neighbours(addresses, std::move(segment),
                                {reinterpret_cast<std::uintptr_t>(&cookie_), cookie_}, deadline);
  notify_pages_ = Mapping::shared(host_.segment, size() * page_stride_);
  outbound_ = Mapping::shared(host_.segment, size() * ring_stride_, offset_of_ring(own_, 0));
  inbound_ = Mapping::reserved(size() * ring_stride_);
  if (notify_pages_.bytes().empty() || outbound_.bytes().empty() || inbound_.bytes().empty()) {
    refuse_segment();
  }
  is_mapped_[own_] = true;
}

std::size_t Mesh::offset_of_ring(Slot from, Slot to) const noexcept {
  return size() * page_stride_ + (std::size_t{from} * size() + to) * ring_stride_;
}

Ring& Mesh::ring_to(Slot slot) const noexcept {
  return *reinterpret_cast<Ring*>(&outbound_.bytes()[slot * ring_stride_]);
}

Ring& Mesh::ring_from(Slot slot) noexcept {
  static constinit Ring always_empty{};
  if (slot == own_) return ring_to(own_);
  const MutableBytes pages = inbound_.bytes().subspan(slot * ring_stride_, ring_stride_);
  if (!is_mapped_[slot]) {
    is_mapped_[slot] = Mapping::replace_part(pages, host_.segment, offset_of_ring(slot, own_));
  }
  return is_mapped_[slot] ? *reinterpret_cast<Ring*>(pages.data()) : always_empty;
}

void Mesh::signal(Slot slot) const noexcept { SocketDoorbell::signal(host_.sockets[slot]); }

bool Mesh::arm() {
  drain_inbox();
  return notify_page(own_).doorbell().arm();
}

// The socket stays open, since the engine may still look at it.
void Mesh::leave() noexcept {
  if (cookie_.exchange(0) != 0) ::shutdown(host_.inbox.get(), SHUT_RDWR);
}

PeerMemory Mesh::memory_of(Slot slot) const noexcept {
  if (!options_.cross_memory_attach) return {};
  return {peer_process(host_.sockets[slot]), host_.cookies[slot]};
}

std::optional<Slot> Mesh::slot_of(Rank rank) const noexcept {
  const auto found = std::ranges::lower_bound(ranks_, rank);
  if (found == ranks_.end() || *found != rank) return std::nullopt;
  return static_cast<Slot>(found - ranks_.begin());
}

Errc Mesh::offer(Slot to, std::uint64_t key, const Descriptor& segment) {
  const OfferName name{key, own_};
  const Errc outcome =
      try_send_local(host_.sockets[to], std::as_bytes(std::span(&name, 1)), segment);
  if (outcome != Errc::would_block) return outcome;
  // The kernel limits a user's descriptors in flight. Every neighbour may be blocked here too, so
  // this one receives its pending offers to avoid a deadlock.
  receive_offers();
  return is_gone(to) ? Errc::peer_lost : Errc::would_block;
}

Errc Mesh::collect(Slot from, std::uint64_t key, Descriptor& segment) {
  const bool was_gone = is_gone(from);  // first, so that its last offer still counts
  receive_offers();
  const auto found = std::ranges::find(offers_, OfferName{key, from}, &Offer::name);
  if (found == offers_.end()) return was_gone ? Errc::peer_lost : Errc::would_block;
  segment = std::move(found->segment);
  offers_.erase(found);
  return success;
}

// A signal that is taken along with the offers is put back, since a thread may be asleep on it.
void Mesh::receive_offers() {
  if (drain_inbox()) signal(own_);
}

// Keeps the offers, and returns whether there was any signal of the doorbell among them.
bool Mesh::drain_inbox() {
  bool has_signal = false;
  for (LocalMessage message; try_receive_local(host_.inbox, message) == success;) {
    has_signal |= message.bytes.size() == SocketDoorbell::signal_size;
    OfferName name{};
    if (message.bytes.size() != sizeof name) continue;
    std::memcpy(&name, message.bytes.data(), sizeof name);
    offers_.push_back({name, std::move(message.enclosed)});
  }
  return has_signal;
}

bool Mesh::is_gone(Slot slot) const noexcept {
  if (slot >= size()) return true;  // read from a corrupted lock word
  return slot != own_ && has_hung_up(host_.sockets[slot]);
}

}  // namespace oriel::drivers::shm
