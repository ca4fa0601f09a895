#include "transport/datagram/admission.hpp"

#include <algorithm>
#include <cstdio>

#include "transport/datagram/datagram_connection.hpp"
#include "transport/datagram/datagram_poller.hpp"
#include "transport/datagram/handshake_frame.hpp"
#include "transport/transport.hpp"

namespace oriel::transport {

using namespace std::chrono_literals;

bool is_valid(const Hello& hello, const Peers& peers) noexcept {
  const auto from = static_cast<Rank>(hello.from);
  return hello.job == peers.identity().job() && peers.identity().is_authentic(hello) &&
         peers.contains(from) && peers.path_to(from).driver != nullptr && hello.incarnation != 0 &&
         hello.max_payload >= least_max_payload;
}

Admission::Admission(Peers& peers, DatagramPoller& poller, drivers::Driver& driver)
    : peers_(peers), poller_(poller), driver_(driver), history_(peers.size()) {
  peers.set_listener(*this);
}

bool Admission::on_hello(const Hello& hello, const pools::Fragment& frame) {
  if (!is_admitting_) return true;
  if (hello.from != client_rank || !is_valid(hello, peers_)) {
    report_other_version(hello);
    refuse(hello, frame, Errc::wrong_key);
    return false;
  }
  auto client = clients_.find(hello.nonce);
  if (client == clients_.end()) {
    remove_departed();
    const std::optional<Rank> rank = choose_rank();
    if (!rank) refuse(hello, frame, Errc::too_many_clients);
    const auto route = rank ? driver_.add_reverse_route(frame) : std::nullopt;
    if (!rank || !route) return true;
    const Time deadline = peers_.transport().now() + 10s;
    client = clients_.emplace(hello.nonce, Client{peers_.params(), *rank, *route, deadline}).first;
    client->second.params.identity.renew(Identity::random_nonce());
    Path path = peers_.path_to(*rank);
    path.route = *route;
    peers_.add(*rank, path, client->second.params);
    poller_.find(peers_, *rank)->listen();
  }
  if (DatagramConnection* connection = poller_.find(peers_, client->second.rank)) {
    connection->on_hello(hello, frame.size());
  }
  return true;
}

// The server may reply late even when no hold shows it, so a freed rank is not reused soon: the
// choice is among the half that has been free longest. Of those, it is the oldest with the weakest
// hold.
std::optional<Rank> Admission::choose_rank() const {
  std::vector<Rank> free;
  for (Rank rank = client_rank; rank < peers_.size(); ++rank) {
    if (peers_.is_vacant(rank)) free.push_back(rank);
  }
  if (free.empty()) return std::nullopt;
  const auto age = [this](Rank rank) { return std::pair(history_[rank].freed_at, rank); };
  const auto middle = free.begin() + std::ssize(free) / 2;
  std::ranges::nth_element(free, middle, {}, age);
  return *std::ranges::min_element(free.begin(), middle + 1, {}, [&](Rank rank) {
    return std::pair(history_[rank].hold, age(rank));
  });
}

// A client has departed if its connection has ended, or its handshake has timed out.
void Admission::remove_departed() {
  const Time now = peers_.transport().now();
  std::erase_if(clients_, [&](const auto& entry) {
    const Client& client = entry.second;
    if (const DatagramConnection* connection = poller_.find(peers_, client.rank)) {
      if (connection->error() == success) return false;
      if (!connection->has_opened()) {
        if (now < client.handshake_deadline) return false;
      } else if (!connection->has_peer_left()) {
        tombstones_.push_back(connection->tombstone());
      }
    }
    peers_.remove(client.rank);
    driver_.remove_route(client.route);
    history_[client.rank].freed_at = now;
    return true;
  });
}

void Admission::answer_removed(std::uint64_t token, const pools::Fragment& frame) {
  const auto found = std::ranges::find(tombstones_, token, &Tombstone::token);
  if (found == tombstones_.end()) return;
  const Bytes closed = std::as_bytes(std::span(&found->closed, 1));
  if (auto answer = peers_.transport().pool().take_copy(closed)) {
    driver_.reject(frame, std::move(answer));
  }
}

// The right key with another `job` means another wire version. A client of version 1 understands
// only `wrong_key`, so the server prints the real cause, once.
void Admission::report_other_version(const Hello& hello) noexcept {
  const Identity& own = peers_.identity();
  if (has_met_other_version_ || hello.job == own.job() || !own.is_authentic(hello)) return;
  has_met_other_version_ = true;
  std::fputs("oriel: refusing clients that run another release of Oriel; use one for both sides\n",
             stderr);
}

// A refusal is shorter than a hello, so a spoofed source address gives no amplification.
void Admission::refuse(const Hello& hello, const pools::Fragment& frame, Errc cause) {
  const Refusal refusal{hello.nonce, static_cast<std::uint8_t>(cause)};
  if (auto answer = make_handshake_frame(peers_.transport().pool(),
                                         {.kind = FrameKind::refusal, .detail = wire_version},
                                         bytes_of(refusal))) {
    driver_.reject(frame, std::move(answer));
  }
}

void Admission::on_tick(Time now) {
  if (now < next_accept_) return;
  next_accept_ = now + 1ms;
  driver_.accept_clients(now);
  if (now < next_sweep_) return;
  next_sweep_ = now + 20ms;
  remove_departed();
}

}  // namespace oriel::transport
