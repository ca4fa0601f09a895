// A connection over a wire that may lose, repeat, reorder or damage frames.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include "drivers/driver.hpp"
#include "transport/connection.hpp"
#include "transport/datagram/congestion.hpp"
#include "transport/datagram/rails.hpp"
#include "transport/datagram/reorder_queue.hpp"
#include "transport/datagram/rtt_estimator.hpp"
#include "transport/datagram/send_window.hpp"
#include "transport/keepalive.hpp"

namespace oriel::transport {

class DatagramConnection final : public Connection {
 public:
  using DriverRoute = drivers::DriverRoute;

  /// The second way may be empty.
  DatagramConnection(Transport& transport, const EndpointParams& params, std::uint32_t index,
                     Rank peer, const std::array<DriverRoute, 2>& ways, Responder responder);

  [[nodiscard]] const SendWindow& window() const noexcept { return window_; }

  void connect() noexcept override;
  [[nodiscard]] bool has_room_for_bulk() noexcept override {
    return bulk_budget_ > 0 && window_.in_flight() < peer_credit_ - peer_credit_ / 8 &&
           window_.flying() < congestion_.limit();
  }
  void close() noexcept override;
  void fail(Errc cause) noexcept override;
  void vacate() noexcept override;
  void set_backpressure(Backpressure backpressure) noexcept override;
  [[nodiscard]] ConnectionStats stats() const noexcept override;

  [[nodiscard]] bool attaches_user_memory() const noexcept override {
    return wire_.attaches_user_memory ||
           (wire_.pinned_memory != nullptr && !wire_.pinned_memory->empty());
  }
  [[nodiscard]] Ticket next_ticket() const noexcept override { return window_.next(); }
  void request_acknowledgement() noexcept override { next_kind_ = FrameKind::urgent_data; }
  [[nodiscard]] bool is_released(Ticket ticket) noexcept override {
    return window_.is_acknowledged(static_cast<Sequence>(ticket));
  }
  [[nodiscard]] const std::byte* first_attached(const void* owner) noexcept override;
  void move_attached(const void* owner, const std::byte* from,
                     const std::byte* to) noexcept override;

  std::byte* reserve_frame() noexcept override;
  void send_frame(std::size_t size, const ZeroCopySegment& segment) noexcept override;

  bool service() override;
  bool on_tick(Time now) override;
  void check_liveness() noexcept override;

  // For the transport.

  [[nodiscard]] bool accepts(std::uint64_t token) const noexcept {
    return token == inbound_token_ && peer_incarnation_ != 0;
  }
  /// `frame` has passed its CRC, and bears this connection's token.
  void on_frame(pools::FragmentPtr frame, const drivers::Driver& from);
  /// `hello` is authentic, and came in a frame of `size` bytes.
  void on_hello(const Hello& hello, std::size_t size);
  /// Gives a vacant connection to the client that has sent `hello`.
  void admit(drivers::Route route, const Hello& hello, std::size_t size);
  [[nodiscard]] bool has_met() const noexcept { return peer_incarnation_ != 0; }
  void start_measuring(Time now) noexcept { measured_since_ = now; }

 private:
  enum class State : std::uint8_t { idle, connecting, open, ended };
  enum class Owed : std::uint8_t { nothing, soon, now };  // of acknowledgements

  struct Probe {
    Sequence sequence;
    bool is_out_of_reach;  // of `sack`, so that a gap before it would delay its answer
    Time sent_at;
  };

  [[nodiscard]] std::uint64_t unconfirmed_frames() noexcept override { return window_.in_flight(); }
  void on_end(const FrameHeader& header, Rail rail) noexcept;
  void send_end(Rail rail, FrameKind kind) noexcept;
  void send_close() noexcept;
  void say_farewell() noexcept;

  void on_acknowledgement(const FrameHeader& header) noexcept;
  void on_data(pools::FragmentPtr frame);
  void on_out_of_turn(Sequence sequence, pools::FragmentPtr frame) noexcept;
  void on_timeout(Time now) noexcept;
  void establish(const Hello& hello);

  void stamp(pools::Fragment& frame, FrameKind kind, Sequence sequence, Bytes attached,
             std::uint16_t flags = 0) noexcept;
  pools::FragmentPtr keep_for_resending(pools::Fragment& frame,
                                        const ZeroCopySegment& segment) noexcept;
  pools::FragmentPtr describe(Bytes attached) noexcept;
  void abandon_attached(const pools::Fragment& kept) const noexcept;
  void stage(Rail rail, pools::FragmentPtr frame) noexcept;
  void resend(pools::Fragment& kept) noexcept;
  void resend_lost(std::size_t at_least = 0) noexcept;
  void send_control(Rail rail, FrameKind kind, Sequence sequence = 0, Bytes body = {},
                    std::size_t padded_size = 0) noexcept;
  void send_on_every_way(FrameKind kind, Bytes body = {}, std::size_t padded_size = 0) noexcept;
  void send_hello(const Nonce& echo, std::size_t padded_size) noexcept;
  [[nodiscard]] std::size_t size_to_prove() const noexcept;
  void confirm() noexcept;

  void clock_frame() noexcept;
  void look_for_probe(const Probe& probe, const FrameHeader& header) noexcept;
  void note_losses(std::size_t frames) noexcept;
  void end_round() noexcept;

  [[nodiscard]] std::span<const DriverRoute> ways() const noexcept {
    return std::span(ways_).first(rails_ ? 2 : 1);
  }
  /// What holds on every way.
  [[nodiscard]] drivers::PathInfo path_info() const noexcept;
  [[nodiscard]] bool fits(DriverRoute way) const noexcept {
    return way.driver->path_info(way.route).max_payload >= max_payload();
  }
  bool keeps_bouncing(Rail rail) noexcept;
  /// The keepalive's timeout, or zero if silence says nothing about this peer.
  [[nodiscard]] Duration idle_timeout() const noexcept;
  /// Whether an answer from the peer's host is as good as its own.
  [[nodiscard]] bool takes_hosts_word() const noexcept {
    return !is_peer_prompt_ || state_ == State::connecting ||
           params().liveness.timeout == Duration();
  }
  /// Whether a rank that has yet to answer may only be computing, and its loss would be noticed.
  [[nodiscard]] bool may_answer_later() const noexcept;
  void probe_host() noexcept;
  bool take_probe_reply() noexcept;
  void check_rails(Sequence round) noexcept;
  /// Returns whether it wants the next tick too.
  bool keep_watch(Time now) noexcept;
  void on_ping_or_pong(const FrameHeader& header, Rail rail) noexcept;

  std::array<DriverRoute, 2> ways_;
  std::unique_ptr<Rails> rails_;  // null with one way
  drivers::Capabilities wire_;
  std::uint32_t index_;

  State state_ = State::idle;
  Backpressure backpressure_ = Backpressure::none;
  std::uint16_t credit_ = static_cast<std::uint16_t>(wire_.receive_frames);  // for the peer
  bool confirmed_ = false;  // the peer is known to have finished the handshake too
  bool has_heard_ = true;   // since the last timeout
  std::uint16_t peer_offer_ = 0xffff;
  bool closing_ = false;
  CloseReason ending_ = CloseReason::failure;
  bool seems_lost_ = false;
  // A peer may answer only when its program polls. Its host then answers for it, if it ever has.
  Responder responder_;
  bool is_peer_prompt_ = responder_ == Responder::engine;
  bool has_host_answered_ = false;
  std::uint8_t first_probes_ = 0;
  std::array<std::uint8_t, 2> bounces_{};  // by rail, since the peer was last heard
  Rail answer_rail_ = 0;                   // that of the peer's latest data
  std::uint64_t peer_incarnation_ = 0;
  std::uint64_t inbound_token_ = 0;
  std::uint64_t outbound_token_ = 0;
  Nonce peer_nonce_{};

  pools::FragmentPtr building_;
  SendWindow window_;
  std::size_t peer_credit_ = 0;
  int bulk_budget_ = 0;
  FrameKind next_kind_ = FrameKind::data;

  Congestion congestion_;
  Congestion::Round round_;
  std::optional<Probe> probe_;
  std::size_t unclocked_ = 0;  // frames since one asked to be acknowledged

  ReorderQueue reorder_;
  bool has_met_congestion_ = false;
  bool has_met_resend_ = false;
  Owed owed_ = Owed::nothing;
  unsigned unacknowledged_ = 0;

  std::uint64_t frames_sent_ = 0;
  std::uint64_t frames_received_ = 0;
  std::uint64_t frames_resent_ = 0;

  Keepalive keepalive_;
  RttEstimator round_trip_;
  std::optional<Sequence> measured_frame_;
  Time measured_since_;
  unsigned timeouts_ = 0;
  unsigned farewells_ = 0;
  // Frames are written between polls, when the time is not known, so the next tick starts these.
  std::optional<Time> resend_at_;
  std::optional<Time> acknowledge_at_;
  std::optional<Time> give_up_at_;
};

}  // namespace oriel::transport
