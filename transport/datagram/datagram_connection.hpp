// A reliable connection over a wire that may lose, duplicate, reorder or damage frames.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include "drivers/driver.hpp"
#include "pools/idle_reaper.hpp"
#include "transport/connection.hpp"
#include "transport/datagram/ack_state.hpp"
#include "transport/datagram/handshake.hpp"
#include "transport/datagram/liveness.hpp"
#include "transport/datagram/loss_recovery.hpp"
#include "transport/datagram/packet_protection.hpp"
#include "transport/datagram/path/congestion.hpp"
#include "transport/datagram/path/path_mtu.hpp"
#include "transport/datagram/path/reassembly.hpp"
#include "transport/datagram/path/sender_count.hpp"
#include "transport/datagram/rails.hpp"
#include "transport/datagram/sent_tags.hpp"

namespace oriel::transport {

class DatagramPoller;
struct Tombstone;

/// The protocol's state is in parts that hold no reference to each other or to the transport,
/// and send no frame: `Handshake`, `PacketProtection`, `AckState`, `LossRecovery`, `Congestion`,
/// `PathMtu`, `Reassembly` and `Liveness`. This class passes events to them, and builds the frames
/// that they call for.
///
/// Opening, closing and the timers are in datagram_connection.cpp. The way of a data frame, from
/// `send_frame` through its ACK or retransmission to its delivery, is in send_path.cpp,
/// retransmit.cpp and receive_path.cpp.
class DatagramConnection final : public Connection, BulkTransfer {
 public:
  /// `index` is its slot in the peer table. The second rail may be empty.
  DatagramConnection(Transport& transport, DatagramPoller& poller, const EndpointParams& params,
                     std::uint32_t index, Rank peer,
                     const std::array<drivers::DriverRoute, 2>& rails, Responder responder);
  ~DatagramConnection() override;

  [[nodiscard]] const SendWindow& window() const noexcept { return recovery_.window(); }

  void connect() noexcept override;
  [[nodiscard]] bool has_room_for_bulk() noexcept override {
    // The frame being built has yet to be taken from the budget.
    return bulk_budget_ > (building_ ? 1 : 0) &&
           window().outstanding() < std::size_t{peer_credit_} - peer_credit_ / 8U;
  }
  void close() noexcept override;
  void fail(Errc cause) noexcept override;
  void set_backpressure(Backpressure backpressure) noexcept override;
  [[nodiscard]] ConnectionStats stats() const noexcept override;

  std::byte* reserve_frame() noexcept override;
  void send_frame(std::size_t size, const ZeroCopySegment& segment) noexcept override;

  bool service() override;
  bool on_tick(Time now) override;
  [[nodiscard]] Time next_timeout() const noexcept override;
  void check_liveness() noexcept override;

  // For the poller.

  [[nodiscard]] bool accepts(std::uint64_t token, const drivers::Driver& from) const noexcept {
    return protection_.accepts(token) && rails_[rails_.rail_of(from)].driver == &from;
  }
  /// Checks and decrypts a frame that it `accepts`. On false, it has counted the frame as dropped.
  [[nodiscard]] bool unprotect(pools::Fragment& frame, drivers::Driver& from) noexcept;
  /// `frame` has passed `unprotect`.
  void on_frame(pools::FragmentPtr frame, const drivers::Driver& from);
  /// Whether an authentic `hello` was made for this connection, and so is no older than it.
  [[nodiscard]] bool is_answered_by(const Hello& hello) const noexcept {
    return hello.echo == handshake_.nonce();
  }
  /// `hello` is authentic.
  void on_hello(const Hello& hello);
  /// Opens a server's new connection. `hello` is authentic, and echoes a valid cookie.
  void accept(const Hello& hello);
  // Anyone who has seen one of this side's frames may have forged these two.
  void on_refusal(const Nonce& echo, Errc cause) noexcept;
  void on_reset(Quote quoted) noexcept;
  /// For a connection that has opened and ended.
  [[nodiscard]] std::optional<Tombstone> tombstone() noexcept;
  /// Gives the send time of the frame that is being timed: see `DatagramPoller::request_send_time`.
  void set_send_time(Time now) noexcept { recovery_.set_send_time(now); }

 private:
  using State = Handshake::State;

  /// A connection has this only while it has been sending more than a few frames at a time on a
  /// shared path. As in TCP, what it knew of the path is stale after a pause.
  struct ActiveCongestion final : Congestion, pools::IdleReaper::Item {
    ActiveCongestion(DatagramConnection& connection, const Config& config, Time now) noexcept
        : Congestion(config, now), owner(connection) {}
    void reap_if_idle() override;

    DatagramConnection& owner;
    std::uint64_t frames_sent_when_checked = 0;
  };

  [[nodiscard]] State state() const noexcept { return handshake_.state(); }
  [[nodiscard]] std::uint64_t unconfirmed_frames() noexcept override {
    return window().outstanding();
  }

  // The cipher can read any memory. But that stays in use until its last ACK, so unless the wire
  // has made that trade already, a short transfer is better copied.
  Plan plan(Bytes rest, std::size_t sent, bool /*allows_remote_read*/) noexcept override {
    constexpr std::size_t worth_an_ack = std::size_t{64} << 10;
    const bool gathers = (protection_.encrypts() && sent + rest.size() >= worth_an_ack) ||
                         attaches_any_memory_ ||
                         (pinned_memory_ != nullptr && !pinned_memory_->empty());
    return {gathers ? Method::gather : Method::copy_rest};
  }
  // With GSO the payload costs little more than its request does alone.
  [[nodiscard]] std::size_t early_data_limit() const noexcept override {
    return sends_gso_ ? std::size_t{64} << 10 : 0;
  }
  Ticket track_frame(bool ends_transfer) noexcept override {
    if (ends_transfer) next_kind_ = FrameKind::urgent_data;
    return window().next();
  }
  [[nodiscard]] bool is_released(Ticket ticket) noexcept override {
    return window().is_acknowledged(static_cast<Sequence>(ticket));
  }
  void relocate(const void* owner, Relocation& relocation) noexcept override;

  void send_hello(const Nonce& echo) noexcept { send_hello(handshake_, echo); }
  void send_hello(const Handshake& from, const Nonce& echo) noexcept;
  void send_challenge() noexcept;
  void establish(const Hello& hello);
  void confirm_handshake() noexcept {
    if (handshake_.confirm() && window().outstanding() == 0) recovery_.restart_timer();
  }
  void on_retransmit_timeout(Time now);
  void keep_alive(Time now) noexcept;
  /// Returns whether it needs the next tick too.
  bool monitor_rails(RailScheduler& scheduler, Time now);
  void send_close(CloseReason reason) noexcept;
  void on_close(const FrameHeader& header, Rail rail) noexcept;

  /// The plaintext behind a frame's header.
  struct Body {
    Bytes head;
    Bytes tail;
  };

  static FrameHeader& header_of(const pools::Fragment& frame) noexcept {
    return *reinterpret_cast<FrameHeader*>(frame.data());
  }
  static MutableBytes body_of(const pools::Fragment& frame) noexcept {
    return frame.bytes().subspan(sizeof(FrameHeader));
  }
  static bool is_keepalive(FrameKind kind) noexcept {
    return kind == FrameKind::ping || kind == FrameKind::pong;
  }

  pools::FragmentPtr keep_plaintext(pools::FragmentPtr& frame, std::size_t attached) noexcept;
  pools::FragmentPtr keep_for_retransmission(pools::Fragment& frame, Bytes& attached) noexcept;
  pools::FragmentPtr map_user_memory(Bytes attached) noexcept;
  void abandon_attached(const SentFrame& sent) const noexcept;
  void transmit(pools::FragmentPtr frame, Rail rail, FrameKind kind, Sequence sequence,
                std::uint8_t flags = 0) noexcept;
  void transmit(pools::FragmentPtr frame, const Body& body, Rail rail, FrameKind kind,
                Sequence sequence, std::uint8_t flags = 0) noexcept;
  [[gnu::cold]] void capture(drivers::Driver& driver, drivers::Direction direction,
                             FrameHeader header, const Body& body) noexcept;
  [[nodiscard]] bool waits_for_gso(const pools::Fragment& frame) const noexcept;
  void send_control(Rail rail, FrameKind kind, Sequence sequence = 0, Bytes body = {},
                    std::size_t padded_size = 0) noexcept;
  void send_on_every_rail(FrameKind kind, Sequence sequence = 0) noexcept;
  /// How many frames may be in flight.
  [[nodiscard]] std::size_t limit() const noexcept {
    if (congestion_) return congestion_->limit();
    return is_shared_ ? std::clamp<std::size_t>(peer_buffer_share_, 2, Congestion::initial_window)
                      : peer_buffer_share_;
  }
  /// Does nothing if there is no need, or no memory: the window then stays at its initial size.
  void start_congestion_control() noexcept;
  void on_ack(const pools::Fragment& frame);
  void on_sack(const pools::Fragment& frame);
  /// Sends what the congestion window allows, and `at_least` frames in any case.
  void retransmit_lost(std::size_t at_least = 0);
  void retransmit(SentFrame& sent);
  void on_data(pools::FragmentPtr frame, Rail rail);
  void deliver_in_order(pools::FragmentPtr frame);
  void on_out_of_order(pools::FragmentPtr frame);
  void on_control(pools::FragmentPtr frame, Rail rail);

  void probe_mtu(Time now);
  void send_in_pieces(const SentFrame& sent, std::uint8_t flags) noexcept;
  void on_piece(pools::FragmentPtr frame, Rail rail);

  DatagramPoller& poller_;
  Rails rails_;
  Handshake handshake_;
  RecordingProtection protection_;
  AckState acks_;
  LossRecovery recovery_;
  std::unique_ptr<ActiveCongestion> congestion_;
  PathMtu mtu_;
  Reassembly reassembly_;
  Liveness liveness_;

  pools::FragmentPtr building_;  // the frame that the outbox is filling
  drivers::PinnedMemory* pinned_memory_ = nullptr;
  int bulk_budget_ = 0;            // frames left for bulk data in this call of `service`
  std::uint16_t burst_frames_;     // the most that it starts at
  std::uint16_t peer_credit_ = 0;  // flow control: how many frames may be outstanding
  std::uint16_t peer_buffer_share_ = 0;
  SenderCount::Stamp counted_as_sender_ = 0;
  bool is_shared_ = false;
  bool probes_mtu_ = false;
  FrameKind next_kind_ = FrameKind::data;
  bool attaches_any_memory_ = false;
  bool sends_gso_ = false;
  bool captures_plaintext_ = false;

  std::uint8_t closes_sent_ = 0;
  CloseReason close_reason_ = CloseReason::failure;

  std::uint64_t frames_sent_ = 0;
  std::uint64_t frames_received_ = 0;
  std::uint64_t frames_resent_ = 0;
};

}  // namespace oriel::transport
