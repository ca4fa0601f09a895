// A datagram connection's watch over its peer and its rails.
#include "transport/datagram/datagram_connection.hpp"
#include "transport/transport.hpp"

namespace oriel::transport {

// A loss takes two checks, with an empty receive between them, so that the peer's last frames
// count.
void DatagramConnection::check_liveness() noexcept {
  if (state_ == State::idle || state_ == State::ended) return;
  const Time now = transport().now();
  bool is_lost = true;
  bool is_unplugged = true;
  for (Rail rail = 0; rail < ways().size(); ++rail) {
    is_lost &= ways_[rail].driver->lost(ways_[rail].route) || keeps_bouncing(rail);
    is_unplugged &= ways_[rail].driver->link_failed(now);
  }
  if (std::exchange(seems_lost_, is_lost) && is_lost && transport().has_drained()) {
    return fail(Errc::peer_lost);
  }
  if (is_unplugged) return fail(Errc::link_failed);
  const Duration timeout = idle_timeout();
  if (timeout == Duration()) return;
  if (takes_hosts_word() && !keepalive_.is_on()) {
    constexpr std::uint8_t most_first_probes = 32;
    take_probe_reply();  // lest the keepalive take it for a new one
    if (!is_peer_prompt_ && !has_host_answered_ && first_probes_ < most_first_probes) {
      ++first_probes_;
      probe_host();
    }
  }
  if (keepalive_.begin_if_due(now, timeout)) wake();
}

// A client's server may be yet to start, so only a job's ranks are watched before they answer.
Duration DatagramConnection::idle_timeout() const noexcept {
  if (!path_info().is_remote) return {};
  if (state_ == State::open) return params().liveness.idle_timeout();
  const bool can_answer = params().role == Role::rank && responder_ != Responder::nothing;
  return can_answer ? params().first_contact_timeout() : Duration();
}

// On this host, the driver knows when the peer's process has gone.
bool DatagramConnection::may_answer_later() const noexcept {
  return responder_ == Responder::host && (has_host_answered_ || !path_info().is_remote);
}

void DatagramConnection::probe_host() noexcept {
  for (const DriverRoute way : ways()) way.driver->probe_host(way.route);
}

bool DatagramConnection::take_probe_reply() noexcept {
  bool has_answered = false;
  for (const DriverRoute way : ways()) has_answered |= way.driver->take_probe_reply(way.route);
  has_host_answered_ |= has_answered;
  return has_answered;
}

// Only someone who has seen the frame can quote its token. One bounce may come from a firewall's
// passing rule, so it takes a second, with no word from the peer between. A client's server may be
// yet to start.
bool DatagramConnection::keeps_bouncing(Rail rail) noexcept {
  const bool is_open = state_ == State::open;
  const std::optional<drivers::PortUnreachable> bounce =
      ways_[rail].driver->take_port_unreachable(ways_[rail].route);
  if (bounce && bounces_[rail] < 2 && (is_open || params().role != Role::client) &&
      reinterpret_cast<const Le64&>((*bounce)[offsetof(FrameHeader, token)]) ==
          (is_open ? outbound_token_ : params().identity.hello_token())) {
    ++bounces_[rail];
  }
  if (bounces_[rail] == 1 && is_open) send_on_every_way(FrameKind::ping);
  return bounces_[rail] == 2;
}

// A peer that only answers when its program polls is still pinged, since a ping may bounce.
bool DatagramConnection::keep_watch(Time now) noexcept {
  if (keepalive_.is_on() && takes_hosts_word() && take_probe_reply()) keepalive_.hear(now);
  const Keepalive::Step step =
      keepalive_.is_on() ? keepalive_.on_tick(now, idle_timeout()) : Keepalive::Step::wait;
  if (step == Keepalive::Step::ping && takes_hosts_word()) probe_host();
  if (state_ != State::open) {
    if (step == Keepalive::Step::give_up) fail(Errc::peer_unreachable);
    return keepalive_.is_on();
  }
  if (step == Keepalive::Step::give_up && (is_peer_prompt_ || has_host_answered_)) {
    fail(Errc::peer_lost);
    return false;
  }
  // A peer that has missed the last hello drops pings unanswered.
  if (step == Keepalive::Step::ping)
    confirmed_ ? send_on_every_way(FrameKind::ping) : send_hello(peer_nonce_, 0);
  if (!rails_) return keepalive_.is_on();

  if (window_.in_flight() != 0) rails_->note_sending(now);
  if (const std::optional<Sequence> round = rails_->next_round(now)) check_rails(*round);
  return keepalive_.is_on() || rails_->is_busy(now);
}

void DatagramConnection::check_rails(Sequence round) noexcept {
  for (const Rail rail : {Rail{0}, Rail{1}}) {
    rails_->set_fits(rail, fits(ways_[rail]));
    send_control(rail, FrameKind::ping, round);
  }
  const std::optional<Rail> fallen = rails_->judge();
  if (!fallen) return;
  window_.lose_rail(*fallen);
  timeouts_ = 0;
  resend_at_.reset();
  resend_lost(1);
}

void DatagramConnection::on_ping_or_pong(const FrameHeader& header, Rail rail) noexcept {
  if (header.kind == FrameKind::ping) return send_control(rail, FrameKind::pong, header.sequence);
  if (rails_) rails_->on_answer(rail, header.sequence);
}

}  // namespace oriel::transport
