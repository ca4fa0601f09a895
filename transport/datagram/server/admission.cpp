#include "transport/datagram/server/admission.hpp"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "transport/datagram/datagram_connection.hpp"
#include "transport/datagram/datagram_poller.hpp"
#include "transport/datagram/handshake_frame.hpp"
#include "transport/transport.hpp"

namespace oriel::transport {

using namespace std::chrono_literals;

namespace {

// A server has no call that could fail for a client that it turns away.
void report_once(bool& has_reported, const char* message) noexcept {
  if (!std::exchange(has_reported, true)) std::fputs(message, stderr);
}

}  // namespace

bool is_valid(const Hello& hello, const Peers& peers) noexcept {
  const auto from = static_cast<Rank>(hello.from);
  return hello.job == peers.identity().job() && peers.identity().is_authentic(hello) &&
         peers.contains(from) && peers.path_to(from).driver != nullptr && hello.incarnation != 0 &&
         hello.max_payload >= least_max_payload;
}

Admission::Admission(Peers& peers, DatagramPoller& poller, drivers::Driver& driver)
    : peers_(peers),
      poller_(poller),
      driver_(driver),
      encrypts_(driver.capabilities().encrypts),
      cookies_(peers.identity()),
      free_ranks_(peers.size()) {
  departed_.reserve(peers.size());
  peers.set_listener(*this);
}

bool Admission::on_hello(const Hello& hello, const pools::Fragment& frame) {
  if (!is_admitting_) return true;
  if (hello.from != client_rank || !is_valid(hello, peers_)) {
    // The right key with another `job` means another wire version, whose client may understand
    // only `wrong_key`.
    if (hello.job != peers_.identity().job() && peers_.identity().is_authentic(hello)) {
      report_once(
          has_reported_version_,
          "oriel: refusing clients that run another release of Oriel; use one for both sides\n");
    }
    refuse(hello, frame, Errc::wrong_key);
    return false;
  }
  remove_departed();
  if (const auto known = clients_.find(hello.nonce); known != clients_.end()) {
    on_repeated_hello(known->second, hello, frame);
    return true;
  }
  const bool has_cookie = cookies_.accepts(hello.echo, hello.nonce, driver_.sender_of(frame));
  if (((hello.flags & hello_encrypts) != 0) != encrypts_) {
    report_once(has_reported_mismatch_,
                "oriel: refusing clients whose wire option 'encrypt' differs from this server's; "
                "give encrypt=off to both sides or to neither\n");
    send_retry(hello, frame);  // its signed flags tell the client
  } else if (free_ranks_.empty()) {
    if (has_cookie) cookies_.spend(hello.nonce);
    refuse(hello, frame, Errc::too_many_clients);
  } else if (has_cookie) {
    admit(hello, frame);
  } else {
    send_retry(hello, frame);
  }
  return true;
}

void Admission::admit(const Hello& hello, const pools::Fragment& frame) {
  const auto route = driver_.add_reverse_route(frame);
  if (!route) return;
  const Rank rank = free_ranks_.take();
  clients_.emplace(hello.nonce, rank);
  unconfirmed_[rank] = {driver_.sender_of(frame), (hello.flags & hello_accepts_gso) != 0};
  poller_.count_unconfirmed(1);
  Path path = peers_.path_to(rank);
  path.route = *route;
  peers_.add(rank, path, peers_.params());
  poller_.find(peers_, rank)->accept(hello);
}

void Admission::on_repeated_hello(Rank client, const Hello& hello, const pools::Fragment& frame) {
  const drivers::Sender sender = driver_.sender_of(frame);
  const auto found = unconfirmed_.find(client);
  if (found != unconfirmed_.end() && found->second.address != sender) {
    if (!cookies_.accepts(hello.echo, hello.nonce, sender)) return send_retry(hello, frame);
    route_to_sender(client, found->second, frame);
  }
  poller_.find(peers_, client)->on_hello(hello);
}

void Admission::on_frame(Rank client, const pools::Fragment& frame) {
  const auto entry = unconfirmed_.extract(client);
  if (!entry) return;
  poller_.count_unconfirmed(-1);
  if (entry.mapped().address != driver_.sender_of(frame))
    route_to_sender(client, entry.mapped(), frame);
}

// The route keeps its index: see `Driver::remove_route`.
void Admission::route_to_sender(Rank client, Unconfirmed& state, const pools::Fragment& frame) {
  const drivers::Route route = peers_.path_to(client).route;
  peers_.transport().transmitter().finish();  // or an answer to the old address would follow
  driver_.remove_route(route);
  driver_.add_reverse_route(frame);
  if (state.accepts_gso) driver_.allow_gso(route);
  state.address = driver_.sender_of(frame);
}

void Admission::remove_departed() {
  // Removing one client calls the layers above, which may end another.
  for (std::size_t at = 0; at < departed_.size(); ++at) {  // NOLINT(modernize-loop-convert)
    const auto client = clients_.extract(departed_[at]);
    if (!client) continue;
    const Rank rank = client.mapped();
    DatagramConnection* connection = poller_.find(peers_, rank);
    if (connection != nullptr && !connection->has_peer_left()) {
      if (const auto tombstone = connection->tombstone()) tombstones_.push_back(*tombstone);
    }
    cookies_.spend(client.key());
    if (unconfirmed_.erase(rank) != 0) poller_.count_unconfirmed(-1);
    peers_.remove(rank);
    driver_.remove_route(peers_.path_to(rank).route);
    free_ranks_.give_back(rank);
  }
  departed_.clear();
}

// No answer below is longer than the frame that it answers, so a spoofed source address gives no
// amplification.

void Admission::on_unknown_token(const FrameHeader& header, const pools::Fragment& frame) {
  const auto found = std::ranges::find(tombstones_, header.token.value(), &Tombstone::token);
  if (found == tombstones_.end()) {
    const Quote quote = Quote::of(bytes_of(header));
    answer(frame, {.kind = FrameKind::reset, .token = quote.token, .tag = quote.tag});
  } else if (auto closed = peers_.transport().pool().take_copy(bytes_of(found->closed))) {
    driver_.reject(frame, std::move(closed));
  }
}

void Admission::send_retry(const Hello& hello, const pools::Fragment& frame) {
  const Handshake stateless(0, cookies_.issue(hello.nonce, driver_.sender_of(frame)));
  const Hello retry =
      stateless.make_hello(peers_.identity(), client_rank, hello.nonce, least_max_payload,
                           encrypts_ ? hello_is_retry | hello_encrypts : hello_is_retry);
  answer(frame, {.kind = FrameKind::hello}, bytes_of(retry));
}

void Admission::refuse(const Hello& hello, const pools::Fragment& frame, Errc cause) {
  const Refusal refusal{hello.nonce, static_cast<std::uint8_t>(cause)};
  answer(frame, {.kind = FrameKind::refusal, .detail = wire_version}, bytes_of(refusal));
}

void Admission::answer(const pools::Fragment& frame, const HandshakeHeader& header, Bytes body) {
  if (auto reply = make_handshake_frame(peers_.transport().pool(), header, body)) {
    driver_.reject(frame, std::move(reply));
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
