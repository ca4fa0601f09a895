#include "transport/datagram/liveness.hpp"

#include <algorithm>
#include <cstddef>
#include <utility>

namespace oriel::transport {
namespace {

void probe_host_on(const Rails& rails) noexcept {
  for (const auto& rail : rails.all()) rail.driver->probe_host(rail.route);
}

static_assert(offsetof(FrameHeader, tag) + sizeof Quote::tag <= sizeof(drivers::PortUnreachable) &&
              sizeof(drivers::PortUnreachable) <= sizeof(FrameHeader));

}  // namespace

void Liveness::on_established(const Rails& rails, bool is_peer_prompt, Time now) noexcept {
  is_established_ = true;
  is_peer_prompt_ = is_peer_prompt;
  has_host_replied_ = seemed_dead_ = false;
  initial_host_probes_ = 0;
  if (!is_peer_prompt_ && timeout(rails) != Duration()) probe_host_on(rails);
  on_frame(now);
}

Liveness::Action Liveness::check(const Rails& rails, std::uint64_t token, SentTags& sent,
                                 bool has_drained, Time now) noexcept {
  bool ping = false;
  bool seems_dead = true;
  bool is_link_down = true;
  for (Rail rail = 0; rail < rails.count(); ++rail) {
    if (!rails[rail].driver->lost(rails[rail].route)) {
      if (const auto report = rails[rail].driver->take_port_unreachable(rails[rail].route)) {
        on_report(rail, Quote::of(*report), token, sent);
      }
      ping |= reports_[rail] != 0 && is_established_;
      first_asked_at_ = std::min(first_asked_at_, now);
      seems_dead &= reports_[rail] == 2 && now - first_asked_at_ >= report_grace;
    }
    is_link_down &= rails[rail].driver->link_failed(now);
  }
  has_report() && is_established_ ? sent.start() : sent.stop();
  // It takes two checks with an empty receive between them, so that a dead peer's last frames are
  // delivered first.
  if (std::exchange(seemed_dead_, seems_dead) && seems_dead && has_drained) {
    return {ping, Errc::peer_lost};
  }
  if (is_link_down) return {ping, Errc::link_failed};

  const Duration limit = timeout(rails);
  if (limit == Duration()) return {ping};
  if (accepts_host_reply() && !is_probing()) {
    take_host_reply(rails);  // or the keepalive would mistake an old reply for a new one
    // Find out early whether this host replies at all: only then does its silence mean anything.
    constexpr std::uint8_t max_initial_probes = 32;
    if (!is_peer_prompt_ && !has_host_replied_ && initial_host_probes_ < max_initial_probes) {
      ++initial_host_probes_;
      probe_host_on(rails);
    }
  }
  keepalive_.begin_if_due(now, limit);
  return {ping};
}

// A peer that is not prompt is pinged all the same, since a ping may elicit port unreachable.
Liveness::Action Liveness::on_tick(const Rails& rails, Time now) noexcept {
  if (accepts_host_reply() && take_host_reply(rails)) keepalive_.hear(now);
  const Keepalive::Step step = keepalive_.on_tick(now, timeout(rails));
  if (step == Keepalive::Step::wait) return {};
  if (step == Keepalive::Step::ping) {
    if (accepts_host_reply()) probe_host_on(rails);
    return {.ping = is_established_};
  }
  if (!is_established_) return {.failure = Errc::peer_unreachable};
  return {.failure = is_peer_prompt_ || has_host_replied_ ? Errc::peer_lost : success};
}

// On this host, the driver knows when the peer's process has gone.
bool Liveness::may_answer_later(const Rails& rails) const noexcept {
  return config_.responder == Responder::host && (has_host_replied_ || !rails.path().is_remote);
}

Duration Liveness::timeout(const Rails& rails) const noexcept {
  if (!rails.path().is_remote) return {};
  if (is_established_) return config_.idle_timeout;
  return config_.responder != Responder::nothing ? config_.first_contact_timeout : Duration();
}

bool Liveness::take_host_reply(const Rails& rails) noexcept {
  bool has_replied = false;
  for (const auto& rail : rails.all()) has_replied |= rail.driver->take_probe_reply(rail.route);
  has_host_replied_ |= has_replied;
  return has_replied;
}

void Liveness::on_report(Rail rail, Quote quoted, std::uint64_t token, SentTags& sent) noexcept {
  if (quoted.token != token || (!is_established_ && config_.may_start_later)) return;
  if (!has_report()) {
    first_asked_at_ = Time::max();
    sent.stop();  // the peer has been heard since those
  }
  const bool is_fresh = !is_established_ || sent.contains(quoted.tag);
  if (reports_[rail] == 0 || (reports_[rail] == 1 && is_fresh)) ++reports_[rail];
}

}  // namespace oriel::transport
