// A datagram connection's control path: opening, the timers, and closing.
#include "transport/datagram/datagram_connection.hpp"

#include <algorithm>
#include <functional>

#include "transport/datagram/datagram_poller.hpp"
#include "transport/datagram/handshake_frame.hpp"
#include "transport/transport.hpp"

namespace oriel::transport {
namespace {

// A client's server may start later, so only a job's ranks can time out before first contact.
Liveness::Config liveness_config(const EndpointParams& params, Responder responder) noexcept {
  return {params.liveness.idle_timeout(),
          params.role == Role::rank ? params.first_contact_timeout() : Duration(), responder,
          params.liveness.timeout == Duration(), params.role == Role::client};
}

template <class Predicate>
bool on_any_rail(const Rails& rails, Predicate holds) noexcept {
  return std::ranges::any_of(rails.all(), [&](const drivers::DriverRoute& rail) {
    return std::invoke(holds, rail.driver->capabilities());
  });
}

}  // namespace

DatagramConnection::DatagramConnection(Transport& transport, DatagramPoller& poller,
                                       const EndpointParams& params, std::uint32_t index, Rank peer,
                                       const std::array<drivers::DriverRoute, 2>& rails,
                                       Responder responder)
    : Connection(transport, params, peer, *this),
      poller_(poller),
      rails_(rails),
      handshake_(index, poller.new_nonce(params.identity)),
      protection_(on_any_rail(rails_, &drivers::Capabilities::encrypts) ? &poller.key_cache()
                                                                        : nullptr),
      acks_(rails[0].driver->capabilities().receive_frames),
      recovery_(poller.scoreboard_heap()),
      liveness_(liveness_config(params, responder)) {
  const drivers::Capabilities wire = rails[0].driver->capabilities();
  burst_frames_ = static_cast<std::uint16_t>(wire.burst_frames);
  attaches_any_memory_ = wire.attaches_user_memory;
  sends_gso_ = wire.sends_gso;
  if (protection_.encrypts()) {
    captures_plaintext_ = on_any_rail(rails_, &drivers::Capabilities::captures);
  } else if (rails_.count() == 1) {
    pinned_memory_ = wire.pinned_memory;  // it is pinned for one device
  }
}

DatagramConnection::~DatagramConnection() { poller_.forget(handshake_.index()); }

ConnectionStats DatagramConnection::stats() const noexcept {
  return {frames_sent_,           frames_received_,
          frames_resent_,         recovery_.smoothed_rtt(),
          window().outstanding(), std::min<std::size_t>(limit(), peer_credit_),
          recovery_.least_rtt()};
}

// Opening.

void DatagramConnection::connect() noexcept {
  if (state() != State::idle) return;
  handshake_.start(transport().now());
  liveness_.on_connecting(transport().now());
  send_hello({});
  wake();
}

void DatagramConnection::send_hello(const Handshake& from, const Nonce& echo) noexcept {
  const Rank to = params().role == Role::server && peer() != server_rank ? client_rank : peer();
  std::uint8_t flags = params().liveness.is_prompt ? hello_is_prompt : 0;
  if (protection_.encrypts()) flags |= hello_encrypts;
  if (!on_any_rail(rails_, [](const auto& wire) { return !wire.accepts_gso; }))
    flags |= hello_accepts_gso;
  const Hello hello =
      from.make_hello(params().identity, to, echo, rails_.path().max_payload, flags);
  const HandshakeHeader header{.kind = FrameKind::hello, .token = from.hello_token()};
  for (const drivers::DriverRoute& rail : rails_.all()) {
    pools::FragmentPtr frame = make_handshake_frame(transport().pool(), header, bytes_of(hello));
    if (!frame) return;
    frame->route = rail.route;
    transport().transmitter().stage(*rail.driver, std::move(frame));
  }
}

// A server of any version echoes only the nonce of a hello that it refuses, so the challenge goes
// as the first hello of another client. This one keeps its nonce, which may have been admitted.
void DatagramConnection::send_challenge() noexcept {
  send_hello(Handshake(handshake_.index(), handshake_.challenge()), {});
}

void DatagramConnection::accept(const Hello& hello) {
  handshake_ = Handshake(handshake_.index(), hello.echo);
  on_hello(hello);
}

// In the clear anyone on the path can end a connection anyway, so a refusal gets no grace.
void DatagramConnection::on_refusal(const Nonce& echo, Errc cause) noexcept {
  if (state() != State::connecting || echo != handshake_.challenge()) return;
  if (!protection_.encrypts()) return fail(cause);
  if (handshake_.has_challenge()) return handshake_.on_refusal(cause, transport().now());
  handshake_.start_challenge(poller_.new_nonce(params().identity));
  send_challenge();
}

void DatagramConnection::on_hello(const Hello& hello) {
  using Verdict = Handshake::Verdict;
  if (is_closing() && state() == State::ended) return;
  const Verdict verdict = handshake_.on_hello(hello, protection_.encrypts(), transport().now());
  if (verdict == Verdict::stale) return;
  if (verdict == Verdict::no_echo || verdict == Verdict::retry) return send_hello(hello.nonce);
  if (verdict == Verdict::mismatch) {
    if (state() != State::ended) send_hello(hello.nonce);  // so that the peer sees it too
    return fail(Errc::encryption_mismatch);
  }
  if (verdict == Verdict::new_peer) establish(hello);
  if (hello.established != 0) {
    confirm_handshake();
    if (state() == State::open) acks_.ack_soon();  // any frame confirms it for the peer
    wake();
  } else if (state() == State::open) {
    send_hello(hello.nonce);
  }
}

void DatagramConnection::establish(const Hello& hello) {
  const Time now = transport().now();
  if (state() == State::open) fail(Errc::peer_lost);  // a new process has taken the rank
  if (state() == State::ended) report_loss();
  // The handshake gives a good minimum RTT, since this connection has not built a queue yet.
  if (state() == State::connecting) recovery_.on_handshake(now - handshake_.started_at());
  handshake_.establish(hello);
  protection_.install_keys(params().identity, hello, handshake_.index());
  if ((hello.flags & hello_accepts_gso) != 0) {
    for (const drivers::DriverRoute& rail : rails_.all()) rail.driver->allow_gso(rail.route);
  }
  liveness_.on_established(rails_, (hello.flags & hello_is_prompt) != 0, now);
  close_reason_ = CloseReason::failure;
  const drivers::PathInfo path = rails_.path();
  is_shared_ = path.is_shared;
  probes_mtu_ = path.is_remote;
  // With congestion control, frames in flight are in the network and not in the wire's buffer. The
  // credit is then the room to keep them behind a gap.
  acks_.on_established(is_shared_ ? transport().pool().capacity() / 2 : 0);
  mtu_.start(std::min<std::size_t>({path.max_payload, hello.max_payload, Piece::largest_runs}));
  // Every wire takes a burst. The peer's first ACK says more.
  peer_credit_ = peer_buffer_share_ = drivers::burst_size;
  mark_open(probes_mtu_ ? mtu_.size() : std::min<std::size_t>(path.max_payload, hello.max_payload));
  recovery_.restart_timer();
  wake();
}

// Timers.

bool DatagramConnection::on_tick(Time now) {
  if (state() != State::ended && liveness_.is_probing()) keep_alive(now);
  RailScheduler* scheduler = rails_.scheduler();
  const bool monitors_rails =
      scheduler != nullptr && state() == State::open && monitor_rails(*scheduler, now);
  if (is_closing() && state() != State::ended &&
      has_lingered(now, window().outstanding(), state() == State::open)) {
    send_close(CloseReason::orderly);
    fail(Errc::peer_lost);
  }
  if (state() == State::ended) return false;
  if (state() == State::connecting) handshake_.on_tick(now);
  acks_.on_tick(now);
  if (congestion_) congestion_->on_tick(now);
  if (recovery_.is_recovering()) {
    const LossRecovery::Findings findings = recovery_.detect_losses(now);
    if (congestion_) congestion_->on_findings(findings, window(), now);
    retransmit_lost();
  }
  if (mtu_.is_unsettled()) probe_mtu(now);
  reassembly_.drop_before(acks_.expected());
  // Data may be waiting for the fragment pool, in which case no ACK will come to wake it.
  if (acks_.is_ack_due() || has_unsent()) wake();

  const bool awaits_answer = (state() != State::idle && !handshake_.is_confirmed()) ||
                             window().outstanding() != 0 || is_closing();
  if (!awaits_answer) {
    recovery_.stop_timer();
  } else if (recovery_.has_timed_out(now)) {
    on_retransmit_timeout(now);
  }
  // Only a tick ends a pause or refills the pacer.
  const bool is_held_back = congestion_ && congestion_->next_release() != Time::max();
  return awaits_answer || monitors_rails || liveness_.is_probing() || acks_.is_ack_pending() ||
         has_unsent() || is_held_back || mtu_.is_probing();
}

Time DatagramConnection::next_timeout() const noexcept {
  if (state() != State::open || is_closing() || liveness_.is_probing() ||
      rails_.scheduler() != nullptr) {
    return {};
  }
  const Time next = std::min({acks_.next_timeout(), recovery_.next_timeout(), mtu_.next_timeout(),
                              congestion_ ? congestion_->next_release() : Time::max()});
  // With no timer running, it waits for something that cannot wake it, such as the fragment pool.
  const bool is_timer_due = window().outstanding() != 0 && !recovery_.is_timer_running();
  return next == Time::max() || is_timer_due ? Time() : next;
}

// Repeats whatever is unanswered: the hello, data, or the close.
void DatagramConnection::on_retransmit_timeout(Time now) {
  if (state() == State::connecting && handshake_.has_expired(now, params().connect_timeout) &&
      !liveness_.may_answer_later(rails_)) {
    return fail(handshake_.failure());
  }
  if (state() == State::connecting && params().role == Role::client && handshake_.has_challenge()) {
    send_challenge();
  }
  if (!handshake_.is_confirmed()) send_hello(handshake_.peer_nonce());
  if (window().outstanding() != 0) {
    start_congestion_control();
    if (congestion_) congestion_->on_timeout(now);
    retransmit_lost(recovery_.on_timeout());
  } else if (is_closing() && !has_unsent()) {
    // The peer has all the data, so giving up on its `closed` loses nothing.
    constexpr std::uint8_t max_closes = 8;
    send_close(CloseReason::orderly);
    if (++closes_sent_ > max_closes) fail(Errc::peer_lost);
  }
}

void DatagramConnection::probe_mtu(Time now) {
  if (const auto round = mtu_.on_tick(window().outstanding() != 0, now)) {
    for (Rail rail = 0; rail < rails_.count(); ++rail) {
      if (round->size != 0)
        send_control(rail, FrameKind::mtu_probe, round->long_probe, {}, round->size);
      send_control(rail, FrameKind::mtu_probe, round->short_probe);
    }
  }
  const bool has_fallen = mtu_.size() < frame_size();
  set_frame_size(mtu_.size());
  if (!has_fallen) return;
  for (Rail rail = 0; rail < rails_.count(); ++rail) recovery_.lose_rail(rail);
  recovery_.restart_timer();
  retransmit_lost(1);
}

void DatagramConnection::check_liveness() noexcept {
  if (state() == State::idle || state() == State::ended) return;
  const bool is_open = state() == State::open;
  const auto action =
      liveness_.check(rails_, is_open ? protection_.outbound_token() : handshake_.hello_token(),
                      protection_.sent_tags, poller_.has_drained(), transport().now());
  if (!is_open && liveness_.has_report() && !handshake_.has_challenge()) {
    handshake_.start_challenge(poller_.new_nonce(params().identity));
  }
  if (action.ping) send_on_every_rail(FrameKind::ping);
  if (action.failure != success) return fail(action.failure);
  if (liveness_.is_probing()) wake();
}

void DatagramConnection::on_reset(Quote quoted) noexcept {
  if (state() != State::open) return;
  for (Rail rail = 0; rail < rails_.count(); ++rail)
    liveness_.on_report(rail, quoted, protection_.outbound_token(), protection_.sent_tags);
}

void DatagramConnection::keep_alive(Time now) noexcept {
  const auto action = liveness_.on_tick(rails_, now);
  if (action.failure != success) return fail(action.failure);
  if (!action.ping) return;
  // A peer that has missed the last hello has no keys yet, and would drop a ping.
  if (!handshake_.is_confirmed()) return send_hello(handshake_.peer_nonce());
  send_on_every_rail(FrameKind::ping);
}

bool DatagramConnection::monitor_rails(RailScheduler& scheduler, Time now) {
  if (window().outstanding() != 0) scheduler.note_sending(now);
  const std::optional<Sequence> round = scheduler.next_round(now);
  if (!round) return scheduler.is_busy(now);
  send_on_every_rail(FrameKind::ping, *round);
  if (const std::optional<Rail> failed = scheduler.detect_failure()) {
    recovery_.lose_rail(*failed);
    recovery_.restart_timer();
    retransmit_lost(1);
  }
  return true;
}

// Closing.

// The retransmission timer sends `close`, once all data has been acknowledged.
void DatagramConnection::close() noexcept {
  Connection::close();
  recovery_.reset_backoff();
  if (state() == State::idle) fail(Errc::peer_lost);
}

void DatagramConnection::send_close(CloseReason reason) noexcept {
  close_reason_ = reason;
  if (state() == State::open) send_on_every_rail(FrameKind::close, static_cast<Sequence>(reason));
}

// For `close` and `closed`, and for any frame that arrives after the connection has ended.
[[gnu::noinline]] void DatagramConnection::on_close(const FrameHeader& header, Rail rail) noexcept {
  if (state() == State::open && header.sequence == static_cast<Sequence>(CloseReason::orderly)) {
    // The peer's final ACK tells which frames it took before it left.
    if (window().is_valid_ack(header.acknowledged)) {
      recovery_.window().acknowledge(header.acknowledged);
      send_ready();  // completes the zero-copy sends that were waiting for it
    }
    mark_peer_left();
  }
  fail(Errc::peer_lost);
  if (header.kind == FrameKind::closed) return;
  send_control(rail, FrameKind::closed, static_cast<Sequence>(close_reason_));
}

std::optional<Tombstone> DatagramConnection::tombstone() noexcept {
  FrameHeader closed{};
  closed.version = wire_version;
  closed.kind = FrameKind::closed;
  closed.sequence = static_cast<Sequence>(close_reason_);
  acks_.write_ack(closed, 0);
  if (!protection_.protect(closed, {}, {})) return std::nullopt;
  return Tombstone{protection_.inbound_token(), closed};
}

void DatagramConnection::fail(Errc cause) noexcept {
  if (state() == State::ended) return;
  // The peer does not know of a failure that arose here. If this close is lost, its next frame is
  // answered with `closed`.
  if (cause != Errc::peer_lost) send_close(close_reason_);
  handshake_.end();
  mark_ended(cause);
  poller_.on_ended(params(), handshake_.peer_nonce());
  peer_credit_ = 0;
  building_.reset();
  recovery_.window().for_each_attached([this](const SentFrame& sent) { abandon_attached(sent); });
  recovery_.reset();
  acks_.on_ended();
  reassembly_.clear();
  protection_.sent_tags.stop();
  mtu_ = {};
  congestion_.reset();
}

}  // namespace oriel::transport
