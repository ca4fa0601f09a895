#include "transport/datagram/admission.hpp"

#include <algorithm>
#include <cstdio>

#include "transport/datagram/checksum.hpp"
#include "transport/transport.hpp"

namespace oriel::transport {

using namespace std::chrono_literals;

Admission::Admission(Peers& peers, const EndpointParams& params, drivers::Driver& driver)
    : peers_(peers), driver_(driver), slots_(peers.size(), ClientSlot{params}) {}

DatagramConnection& Admission::connection_to(Rank rank) const {
  return static_cast<DatagramConnection&>(peers_.connection_to(rank));
}

bool Admission::on_hello(const Hello& hello, const pools::Fragment& frame) {
  if (hello.from != client_rank || !peers_.is_sound(hello)) {
    report_other_version(hello);
    refuse(hello, frame, Errc::wrong_key);
    return false;
  }
  const auto known = std::ranges::find_if(
      slots_, [&](const ClientSlot& slot) { return slot.route && slot.client == hello.nonce; });
  if (known != slots_.end()) {
    connection_to(static_cast<Rank>(known - slots_.begin())).on_hello(hello, frame.size());
    return true;
  }
  const std::optional<Rank> rank = choose_rank();
  if (!rank) {
    refuse(hello, frame, Errc::too_many_clients);
    return true;
  }
  ClientSlot& slot = slots_[*rank];
  slot.route = driver_.add_reverse_route(frame);
  if (!slot.route) return true;
  slot.client = hello.nonce;
  slot.reserved_until = peers_.transport().now() + 10s;
  slot.params.identity.renew(Identity::random_nonce());
  connection_to(*rank).admit(*slot.route, hello, frame.size());
  return true;
}

// A reply may be late although nothing shows that it is owed, so every rank rests: the choice is
// among the half that has been free longest. Of those it is the oldest with the least reason to be
// held.
std::optional<Rank> Admission::choose_rank() {
  std::vector<Rank> free;
  for (Rank rank = client_rank; rank < peers_.size(); ++rank) {
    if (is_free(rank)) free.push_back(rank);
  }
  if (free.empty()) return std::nullopt;
  const auto age = [this](Rank rank) { return std::pair(slots_[rank].freed, rank); };
  const auto middle = free.begin() + std::ssize(free) / 2;
  std::ranges::nth_element(free, middle, {}, age);
  return *std::ranges::min_element(free.begin(), middle + 1, {}, [&](Rank rank) {
    return std::pair(slots_[rank].hold, age(rank));
  });
}

bool Admission::is_free(Rank rank) {
  ClientSlot& slot = slots_[rank];
  if (!slot.route) return true;
  DatagramConnection& connection = connection_to(rank);
  if (connection.error() == success ||
      (!connection.has_met() && peers_.transport().now() < slot.reserved_until)) {
    return false;
  }
  connection.vacate();
  driver_.remove_route(*slot.route);
  slot.route.reset();
  slot.freed = ++frees_;
  return true;
}

// The right key with another `job` means another version. A client of version 1 can only be told
// `wrong_key`, so the server says why, once.
void Admission::report_other_version(const Hello& hello) noexcept {
  const Identity& own = peers_.identity();
  if (has_met_other_version_ || hello.job == own.job() || !own.is_authentic(hello)) return;
  has_met_other_version_ = true;
  std::fputs("oriel: refusing clients that run another release of Oriel; use one for both sides\n",
             stderr);
}

// Shorter than the hello, so that a forged source gains its forger nothing.
void Admission::refuse(const Hello& hello, const pools::Fragment& frame, Errc cause) {
  FrameHeader header{};
  header.version = header_version(FrameKind::refusal);
  header.kind = FrameKind::refusal;
  header.sequence = wire_version;
  const Refusal refusal{hello.nonce, static_cast<std::uint8_t>(cause)};
  pools::FragmentPtr answer = peers_.transport().pool().take_copy(
      std::as_bytes(std::span(&header, 1)), std::as_bytes(std::span(&refusal, 1)));
  if (!answer) return;
  reinterpret_cast<FrameHeader*>(answer->data())->crc = frame_crc(answer->bytes());
  driver_.reject(frame, std::move(answer));
}

void Admission::on_tick(Time now) {
  if (now < next_greeting_) return;
  next_greeting_ = now + 1ms;
  driver_.accept_clients(now);
  if (now < next_sweep_) return;
  next_sweep_ = now + 20ms;
  for (Rank rank = client_rank; rank < peers_.size(); ++rank) is_free(rank);
}

}  // namespace oriel::transport
