// A datagram connection's watch over its peer and its rails.
#include <algorithm>

#include "transport/datagram_connection.hpp"
#include "transport/transport.hpp"

namespace oriel::transport {

// It takes two checks, with an empty receive between them, so that the peer's last frames count.
void DatagramConnection::check_liveness() noexcept {
  if (state_ == State::idle || state_ == State::ended) return;
  const Time now = transport().now();
  if (seems_lost_ && transport().has_drained()) return fail(Errc::peer_lost);
  const auto on_every_way = [this](auto holds) {
    return std::ranges::count_if(ways(), holds) == std::ssize(ways());
  };
  if (on_every_way([now](Way way) { return way.driver->link_failed(now); })) {
    return fail(Errc::link_failed);
  }
  seems_lost_ =
      on_every_way([this](Way way) { return way.driver->lost(way.route) || has_bounced(way); });
  if (state_ == State::open && party().patience.timeout != Duration() && passage().is_remote &&
      vigil_.begin_if_due(now, party().patience.timeout)) {
    wake();
  }
}

// Only someone who has seen the frame can quote its token. A client's server may be yet to start.
bool DatagramConnection::has_bounced(Way way) const noexcept {
  const Bytes start = way.driver->bounced(way.route);
  if (start.empty() || (state_ != State::open && party().role == Role::client)) return false;
  return reinterpret_cast<const Le64&>(start[offsetof(FrameHeader, token)]) ==
         (state_ == State::open ? outbound_token_ : party().identity.hello_token());
}

// A peer that only answers when its program polls is still pinged, since a ping may bounce.
bool DatagramConnection::keep_watch(Time now) noexcept {
  const Vigil::Step step = vigil_.on_tick(now, party().patience.timeout);
  if (step == Vigil::Step::give_up && is_peer_prompt_) {
    fail(Errc::peer_lost);
    return false;
  }
  if (step == Vigil::Step::ping) send_on_every_way(FrameKind::ping);
  if (!rails_) return vigil_.is_on();

  if (window_.in_flight() != 0) rails_->note_sending(now);
  if (const std::optional<Sequence> round = rails_->next_round(now)) {
    for (const Rail rail : {Rail{0}, Rail{1}}) {
      const Way way = ways_[rail];
      rails_->set_fits(rail, way.driver->passage(way.route).max_payload >= max_payload());
      send_control(rail, FrameKind::ping, *round);
    }
  }
  return vigil_.is_on() || rails_->is_busy(now);
}

void DatagramConnection::on_ping_or_pong(const FrameHeader& header, Rail rail) noexcept {
  if (header.kind == FrameKind::ping) return send_control(rail, FrameKind::pong, header.sequence);
  if (!rails_ || !rails_->on_answer(rail, header.sequence)) return;
  window_.lose_rail(Rails::other(rail));
  timeouts_ = 0;
  resend_at_.reset();
  resend_lost(1);
}

}  // namespace oriel::transport
