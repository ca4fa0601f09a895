// A reliable, ordered flow of frames to and from one peer.
#pragma once

#include <cstdint>

#include "base/list.hpp"
#include "transport/bulk_transfer.hpp"
#include "transport/endpoint_params.hpp"
#include "transport/outbox.hpp"

namespace oriel::transport {

class Transport;

/// Work that waits for room on a connection. Small records that are already written go first.
class DeferredWriter {
 public:
  virtual ~DeferredWriter() = default;
  /// Writes what fits. It is called again for as long as it leaves `scheduled` linked.
  virtual void pump() = 0;

  base::ListHook scheduled;
};

enum class Backpressure : std::uint8_t { none, slow, stop };

/// Only datagram connections retransmit, or measure the round trip.
struct ConnectionStats {
  std::uint64_t frames_sent = 0;  ///< Data frames, without retransmissions.
  std::uint64_t frames_received = 0;
  std::uint64_t frames_resent = 0;
  Duration round_trip{};
  std::size_t frames_in_flight = 0;
  std::size_t frames_allowed = 0;  ///< The lesser of the peer's credit and the congestion window.
  Duration least_round_trip = Duration::max();  ///< If known.
};

/// This class packs records into frames and delivers the runs of those that arrive. A subclass for
/// each kind of wire carries the frames. Its virtual functions are called for each frame, never for
/// each record.
///
/// A connection is freed when its peer is removed, so only a `Channel` may refer to one across
/// polls.
class Connection {
 public:
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  virtual ~Connection() = default;

  [[nodiscard]] Rank peer() const noexcept { return peer_; }
  /// The time of the latest poll.
  [[nodiscard]] Time now() const noexcept;
  [[nodiscard]] BulkTransfer& bulk() const noexcept { return bulk_; }
  /// See `ShmConnection::from`.
  [[nodiscard]] bool is_shm() const noexcept { return is_shm_; }
  [[nodiscard]] virtual ConnectionStats stats() const noexcept = 0;

  // Opening and ending.

  /// Starts the handshake, if the wire has one and it has not started.
  virtual void connect() noexcept {}
  /// Delivers what has been written, and then tells the peer that this side has left. Expendable
  /// records get a second to arrive, and the others until the peer is lost.
  virtual void close() noexcept {
    is_closing_ = true;
    wake();
  }
  /// Ends the connection and drops what it holds. The next poll calls `Receiver::on_lost`.
  virtual void fail(Errc cause) noexcept = 0;
  /// Whether the handshake has ever finished.
  [[nodiscard]] bool has_opened() const noexcept { return has_opened_; }
  /// Why the connection has ended, or `success`.
  [[nodiscard]] Errc error() const noexcept { return error_; }
  /// Whether the peer ended it with an orderly close.
  [[nodiscard]] bool has_peer_left() const noexcept { return has_peer_left_; }
  /// Whether it ended with messages of the program's that may not have reached the peer. This holds
  /// until it opens again.
  [[nodiscard]] bool lost_messages() const noexcept { return message_frames_lost_ != 0; }
  /// How many frames, up to the last that holds a message, are not known to have reached the peer.
  [[nodiscard]] std::uint64_t unconfirmed_message_frames() noexcept;

  // Frames out.

  Outbox& outbox() noexcept { return outbox_; }
  /// The largest frame, counting a `FrameHeader` even where the wire needs none.
  [[nodiscard]] std::size_t max_payload() const noexcept { return max_payload_; }
  /// How far to fill a new frame. It is less while the path takes less, and may change with any
  /// poll. A longer frame, up to `max_payload`, still arrives, but costs more.
  [[nodiscard]] std::size_t frame_size() const noexcept { return frame_size_; }
  /// Where to build the runs of the next frame, or null if there is no room for one.
  virtual std::byte* reserve_frame() noexcept = 0;
  /// Sends the frame last reserved, whose runs take `size` bytes.
  virtual void send_frame(std::size_t size, const ZeroCopySegment& segment) noexcept = 0;
  /// Whether a deferred writer may fill another frame. Some room is kept for small operations.
  [[nodiscard]] virtual bool has_room_for_bulk() noexcept = 0;
  void schedule(DeferredWriter& writer) noexcept;
  [[nodiscard]] bool has_unsent() const noexcept {
    return !outbox_.empty() || has_deferred_writers();
  }
  [[nodiscard]] std::size_t queued_bytes() const noexcept {
    return outbox_.queued_frames() * max_payload_;
  }
  [[nodiscard]] bool exceeds_queue_limit() const noexcept {
    return outbox_.queued_frames() != 0 && queued_bytes() > params_.max_queued_bytes;
  }

  // Frames in. They go to `Receiver::on_run`.

  /// Slows or stops the peer, for a receiver that is running out of room.
  virtual void set_backpressure(Backpressure /*backpressure*/) noexcept {}

  // For the poll loop.

  /// Asks for `service` in the next poll.
  void wake() noexcept;
  /// Sends whatever is ready. Returns whether it needs the next poll too.
  virtual bool service() = 0;
  /// Returns whether any timer is still running.
  virtual bool on_tick(Time /*now*/) { return false; }
  /// When `on_tick` next has work, for a thread that is about to sleep. The clock's epoch means
  /// that it cannot tell, and needs regular ticks.
  [[nodiscard]] virtual Time next_timeout() const noexcept { return {}; }
  virtual void check_liveness() noexcept {}
  /// Once it has ended: calls `Receiver::on_lost` if that is still due, and drops later writes.
  void report_loss();
  /// Moves the channels of a connection to the same rank here.
  void adopt_channels(Connection& predecessor) noexcept;
  [[nodiscard]] bool has_channels() const noexcept { return !channels_.empty(); }

  base::ListHook ready_hook;
  base::ListHook timed_hook;

 protected:
  Connection(Transport& transport, const EndpointParams& params, Rank peer, BulkTransfer& bulk,
             bool is_shm = false) noexcept
      : transport_(transport), params_(params), bulk_(bulk), peer_(peer), is_shm_(is_shm) {}

  [[nodiscard]] Transport& transport() const noexcept { return transport_; }
  [[nodiscard]] const EndpointParams& params() const noexcept { return params_; }
  [[nodiscard]] bool is_closing() const noexcept { return is_closing_; }
  [[nodiscard]] bool has_deferred_writers() const noexcept { return !writers_.empty(); }

  void mark_open(std::size_t max_payload) noexcept;
  void set_frame_size(std::size_t size) noexcept { frame_size_ = static_cast<std::uint32_t>(size); }
  /// Makes it count as lost until it opens, with no loss to report.
  void mark_vacant() noexcept { error_ = Errc::peer_lost; }
  /// Call it before `mark_ended`.
  void mark_peer_left() noexcept { has_peer_left_ = true; }
  /// Call it while `unconfirmed_frames` can still tell.
  void mark_ended(Errc cause) noexcept;
  /// Whether a closing connection may end: all that matters has arrived, and the rest has had its
  /// second. `unconfirmed` is as from `unconfirmed_frames`.
  [[nodiscard]] bool has_lingered(Time now, std::uint64_t unconfirmed, bool has_answered) noexcept;

  /// Sends the queued frames, what the deferred writers have, and the frame being built.
  void send_ready() {
    if (outbox_.queued_frames() != 0) [[unlikely]]
      outbox_.drain();
    if (!writers_.empty()) pump_writers();
    if (outbox_.can_attach()) outbox_.seal();
  }

  /// Hands a frame's runs to the layers above. On false, call `reject_frame`.
  [[gnu::always_inline]] bool deliver(Bytes runs, pools::Fragment* frame) {
    const auto visit = [&](const RunHeader& run, Bytes records) {
      return params_.receiver.on_run(*this, RunHeader(run), records, frame);
    };
    return for_each<RunHeader>(runs, visit) && !exceeds_queue_limit();
  }
  [[gnu::cold]] void reject_frame() noexcept;

 private:
  friend class Channel;

  /// How many of the frames last given to `send_frame` the peer may not have.
  [[nodiscard]] virtual std::uint64_t unconfirmed_frames() noexcept = 0;
  void pump_writers();

  Transport& transport_;
  const EndpointParams& params_;
  BulkTransfer& bulk_;
  Rank peer_;
  Errc error_ = success;
  bool loss_unreported_ = false;
  bool has_opened_ = false;
  bool is_closing_ = false;
  bool has_peer_left_ = false;
  bool is_shm_;
  std::uint32_t max_payload_ = least_max_payload;
  std::uint32_t frame_size_ = least_max_payload;
  Outbox outbox_{*this};
  base::List<DeferredWriter, &DeferredWriter::scheduled> writers_;
  base::List<Channel, &Channel::hook_> channels_;
  std::uint64_t message_frames_lost_ = 0;
  Time linger_until_ = Time::max();
};

}  // namespace oriel::transport
