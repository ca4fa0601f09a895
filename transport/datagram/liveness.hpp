// Failure detection for one datagram connection.
#pragma once

#include <array>
#include <cstdint>

#include "transport/connection.hpp"
#include "transport/datagram/rails.hpp"
#include "transport/datagram/sent_tags.hpp"
#include "transport/keepalive.hpp"

namespace oriel::transport {

/// A peer is dead when, on every rail, the driver knows that its process has gone or its host
/// answers with ICMP port unreachable; or when it is on another host and leaves the keepalive
/// unanswered. Retransmission timeouts never end an open connection for silence.
///
/// Port unreachable, and a server's `reset`, are *reports*. Anyone who has seen a frame can forge
/// one, so the first only starts pings. The peer is dead if it leaves them unanswered for
/// `report_grace`, and a second report quotes the tag of a frame sent since the first. Only someone
/// who reads the path during that silence can forge that one.
///
/// A peer that is not *prompt* answers only while its program polls, so its silence proves nothing.
/// Its host's kernel is then probed too, and a reply from the host counts as one from the peer.
class Liveness {
 public:
  struct Config {
    Duration idle_timeout{};           ///< Once established. Zero means for ever.
    Duration first_contact_timeout{};  ///< Until then. Zero means for ever.
    Responder responder = Responder::engine;
    bool trusts_host = false;      ///< A host's reply counts even for a prompt peer.
    bool may_start_later = false;  ///< The peer is a server, whose port need not be open yet.
  };

  static constexpr Duration report_grace = std::chrono::milliseconds(500);

  /// What the connection is to do, in this order.
  struct Action {
    bool ping = false;
    Errc failure = success;
  };

  explicit Liveness(const Config& config) noexcept
      : config_(config), is_peer_prompt_(config.responder == Responder::engine) {}

  void on_connecting(Time now) noexcept { keepalive_.hear(now); }
  void on_established(const Rails& rails, bool is_peer_prompt, Time now) noexcept;
  void on_frame(Time now) noexcept {
    keepalive_.hear(now);
    reports_ = {};
  }

  /// The periodic check. `token` is that of this side's frames, and this starts and stops `sent`.
  /// `has_drained` is whether a poll has found the drivers empty since the last check.
  [[nodiscard]] Action check(const Rails& rails, std::uint64_t token, SentTags& sent,
                             bool has_drained, Time now) noexcept;
  void on_report(Rail rail, Quote quoted, std::uint64_t token, SentTags& sent) noexcept;
  /// Whether one has come since the peer was last heard. Hellos have no tags, so if the connection
  /// is not established, it must then change their token before the next check.
  [[nodiscard]] bool has_report() const noexcept { return reports_[0] != 0 || reports_[1] != 0; }
  /// Whether the keepalive is running, and needs `on_tick`.
  [[nodiscard]] bool is_probing() const noexcept { return keepalive_.is_on(); }
  [[nodiscard]] Action on_tick(const Rails& rails, Time now) noexcept;

  /// Whether a peer that has never answered may only be computing, and its death would be noticed
  /// without the connect timeout.
  [[nodiscard]] bool may_answer_later(const Rails& rails) const noexcept;

 private:
  /// Zero if silence says nothing about this peer.
  [[nodiscard]] Duration timeout(const Rails& rails) const noexcept;
  [[nodiscard]] bool accepts_host_reply() const noexcept {
    return !is_peer_prompt_ || !is_established_ || config_.trusts_host;
  }
  bool take_host_reply(const Rails& rails) noexcept;

  Config config_;
  Keepalive keepalive_;
  Time first_asked_at_;                    // the first check since the first report
  std::array<std::uint8_t, 2> reports_{};  // by rail, up to two, since the peer was last heard
  std::uint8_t initial_host_probes_ = 0;
  bool is_established_ = false;
  bool is_peer_prompt_;
  bool has_host_replied_ = false;
  bool seemed_dead_ = false;  // at the last check
};

}  // namespace oriel::transport
