// A datagram connection's life: the handshake, the timers and the end.
//
// Both sides speak the same handshake, so it does not matter who starts, or that both do:
//
//   A -> B   hello(nonce A)
//   B -> A   hello(nonce B, echo A)                A is established
//   A -> B   hello(nonce A, echo B, established)   B is established
//   B -> A   any frame                             A stops repeating its hello
#include "transport/datagram/datagram_connection.hpp"
#include "transport/transport.hpp"

namespace oriel::transport {

DatagramConnection::DatagramConnection(Transport& transport, const EndpointParams& params,
                                       std::uint32_t index, Rank peer,
                                       const std::array<DriverRoute, 2>& ways, Responder responder)
    : Connection(transport, params, peer),
      ways_(ways),
      wire_(ways[0].driver->capabilities()),
      index_(index),
      responder_(responder) {
  if (ways[1].driver == nullptr) return;
  rails_ = std::make_unique<Rails>();
  wire_.pinned_memory = nullptr;  // it is pinned for one device
}

drivers::PathInfo DatagramConnection::path_info() const noexcept {
  const drivers::PathInfo first = ways_[0].driver->path_info(ways_[0].route);
  if (!rails_) return first;
  const drivers::PathInfo second = ways_[1].driver->path_info(ways_[1].route);
  return {std::min(first.max_payload, second.max_payload), first.is_routed || second.is_routed,
          first.is_shared || second.is_shared, first.is_remote};
}

void DatagramConnection::connect() noexcept {
  if (state_ != State::idle) return;
  state_ = State::connecting;
  measured_since_ = transport().now();
  keepalive_.hear(transport().now());
  send_hello({}, size_to_prove());
  wake();
}

void DatagramConnection::send_hello(const Nonce& echo, std::size_t padded_size) noexcept {
  const std::size_t offer = path_info().max_payload;
  Hello hello{};
  const bool is_to_client = params().role == Role::server && peer() != server_rank;
  hello.to = static_cast<std::uint32_t>(is_to_client ? client_rank : peer());
  hello.echo = echo;
  hello.connection_index = index_;
  hello.max_payload = static_cast<std::uint16_t>(offer);
  hello.established = state_ == State::open && echo == peer_nonce_ ? 1 : 0;
  hello.is_prompt = params().liveness.is_prompt ? 1 : 0;
  params().identity.sign(hello);
  send_on_every_way(FrameKind::hello, std::as_bytes(std::span(&hello, 1)),
                    hello.established != 0 ? 0 : std::min(offer, padded_size));
}

// Through a router, a hello and its answer must be as long as the frames that will follow, so that
// a smaller MTU on the way shows before any data depends on it.
std::size_t DatagramConnection::size_to_prove() const noexcept {
  const drivers::PathInfo path = path_info();
  return path.is_routed ? std::min<std::size_t>(path.max_payload, peer_offer_) : 0;
}

void DatagramConnection::confirm() noexcept {
  if (std::exchange(confirmed_, true) || window_.in_flight() != 0) return;
  timeouts_ = 0;
  resend_at_.reset();
}

void DatagramConnection::on_hello(const Hello& hello, std::size_t size) {
  if (hello.incarnation < peer_incarnation_ || (closing_ && state_ == State::ended)) return;
  const bool fresh = params().identity.is_fresh(hello);
  peer_offer_ = hello.max_payload;
  if (fresh && hello.incarnation > peer_incarnation_) {
    if (hello.established == 0 && size < size_to_prove()) return send_hello({}, size_to_prove());
    establish(hello);
  }
  if (fresh && hello.established != 0) {
    confirm();
    if (state_ == State::open) owed_ = std::max(owed_, Owed::soon);
    wake();
  } else if (!fresh || state_ == State::open) {
    send_hello(hello.nonce, size);
  }
}

void DatagramConnection::vacate() noexcept {
  state_ = State::ended;
  peer_incarnation_ = frames_sent_ = frames_received_ = frames_resent_ = 0;
  round_trip_ = {};
  if (error() == success) mark_vacant();
}

void DatagramConnection::admit(drivers::Route route, const Hello& hello, std::size_t size) {
  ways_[0].route = route;
  closing_ = false;
  farewells_ = 0;
  on_hello(hello, size);
}

ConnectionStats DatagramConnection::stats() const noexcept {
  return {frames_sent_,       frames_received_,    frames_resent_,
          round_trip_.mean(), window_.in_flight(), std::min(congestion_.limit(), peer_credit_)};
}

void DatagramConnection::establish(const Hello& hello) {
  if (state_ == State::open) fail(Errc::peer_lost);  // a new process has taken the rank
  if (state_ == State::ended) report_loss();
  // The handshake comes before any queue of this connection's own making.
  if (state_ == State::connecting)
    congestion_.measure(transport().now() - measured_since_, transport().now());
  state_ = State::open;
  confirmed_ = seems_lost_ = false;
  ending_ = CloseReason::failure;
  peer_incarnation_ = hello.incarnation;
  peer_nonce_ = hello.nonce;
  inbound_token_ = params().identity.inbound_token(hello, index_);
  outbound_token_ = params().identity.outbound_token(hello);
  is_peer_prompt_ = hello.is_prompt != 0;
  has_host_answered_ = false;
  first_probes_ = 0;
  if (!is_peer_prompt_ && idle_timeout() != Duration()) probe_host();
  keepalive_.hear(transport().now());
  bounces_ = {};
  const drivers::PathInfo path = path_info();
  mark_open(std::min<std::size_t>(path.max_payload, hello.max_payload));
  peer_credit_ = drivers::burst_size;  // every wire takes this many; the peer's frames say more
  if (path.is_shared) congestion_.start(peer_credit_, wire_.receive_frames);
  timeouts_ = 0;
  resend_at_.reset();
  give_up_at_.reset();
  wake();
}

bool DatagramConnection::on_tick(Time now) {
  const bool watches = state_ != State::ended && (keepalive_.is_on() || rails_) && keep_watch(now);
  if (closing_ && state_ != State::ended &&
      has_lingered(now, window_.in_flight(), state_ == State::open)) {
    say_farewell();
    fail(Errc::peer_lost);
  }
  if (state_ == State::ended) return false;
  if (owed_ == Owed::soon) {
    if (!acknowledge_at_) acknowledge_at_ = now + max_ack_delay;
    if (now >= *acknowledge_at_) owed_ = Owed::now;
  }
  if (congestion_.on_tick(now)) resend_lost();
  // What waits for the pool gets no acknowledgement to wake it.
  if (owed_ == Owed::now || has_unsent()) wake();

  const bool awaits_answer =
      (state_ != State::idle && !confirmed_) || window_.in_flight() != 0 || closing_;
  if (!awaits_answer) {
    resend_at_.reset();
  } else if (!resend_at_) {
    resend_at_ = now + round_trip_.timeout(timeouts_);
  } else if (now >= *resend_at_) {
    on_timeout(now);
  }
  return watches || awaits_answer || owed_ != Owed::nothing || has_unsent() ||
         congestion_.is_paused();
}

// Whether an established peer's silence means its death is for the keepalive to say.
void DatagramConnection::on_timeout(Time now) noexcept {
  constexpr unsigned most_farewells = 8;
  resend_at_ = now + round_trip_.timeout(++timeouts_);
  if (state_ == State::connecting) {
    if (!give_up_at_) give_up_at_ = now + params().connect_timeout;
    if (now >= *give_up_at_ && !may_answer_later()) return fail(Errc::peer_unreachable);
  }
  // Every other one is short, for a peer whose own MTU is the smaller. Its answer says so.
  if (!confirmed_) send_hello(peer_nonce_, timeouts_ % 2 == 0 ? 0 : size_to_prove());
  if (window_.in_flight() != 0) {
    // Frames cannot be cut up again for a path that has narrowed.
    if (std::ranges::none_of(ways(), [this](DriverRoute way) { return fits(way); })) {
      if (!give_up_at_) give_up_at_ = now + std::chrono::seconds(1);
      if (now >= *give_up_at_) return fail(Errc::link_failed);
    }
    window_.time_out();
    // One silence is one sign, however long: the peer may only be away.
    if (congestion_.is_on() && std::exchange(has_heard_, false)) {
      note_losses(1);
      end_round();
    }
    resend_lost(1);
  } else if (closing_ && !has_unsent()) {
    // The peer has all that was sent, so if it never answers, only its answers were lost.
    say_farewell();
    if (++farewells_ > most_farewells) fail(Errc::peer_lost);
  }
}

void DatagramConnection::close() noexcept {
  closing_ = true;
  timeouts_ = 0;
  if (state_ == State::idle) fail(Errc::peer_lost);
  wake();
}

void DatagramConnection::send_end(Rail rail, FrameKind kind) noexcept {
  send_control(rail, kind, static_cast<Sequence>(ending_));
}

void DatagramConnection::send_close() noexcept {
  for (Rail rail = 0; rail < ways().size(); ++rail) send_end(rail, FrameKind::close);
}

void DatagramConnection::say_farewell() noexcept {
  ending_ = CloseReason::orderly;
  if (state_ == State::open) send_close();
}

// For `close` and `closed`, and for any frame that comes after the end.
void DatagramConnection::on_end(const FrameHeader& header, Rail rail) noexcept {
  if (state_ == State::open && header.sequence == static_cast<Sequence>(CloseReason::orderly)) {
    mark_peer_left();
  }
  fail(Errc::peer_lost);
  if (header.kind != FrameKind::closed) send_end(rail, FrameKind::closed);
}

void DatagramConnection::fail(Errc cause) noexcept {
  if (state_ == State::ended) return;
  // Of a cause that arose here, the peer knows nothing. If this is lost, its next frame learns it.
  if (state_ == State::open && cause != Errc::peer_lost) send_close();
  state_ = State::ended;
  mark_ended(cause);
  peer_credit_ = 0;
  owed_ = Owed::nothing;
  measured_frame_.reset();
  congestion_ = {};
  round_ = {};
  probe_.reset();
  building_.reset();
  window_.for_each_attached([this](const pools::Fragment& kept) { abandon_attached(kept); });
  window_.reset();
  reorder_.reset();
}

}  // namespace oriel::transport
