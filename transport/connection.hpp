// A reliable, ordered flow of frames to and from one peer, as the layers above see it.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <oriel/types.hpp>

#include "base/list.hpp"
#include "pools/fragment.hpp"
#include "transport/auth/identity.hpp"
#include "transport/outbox.hpp"

namespace oriel::transport {

class Transport;
struct Flow;

/// The layers above, as one endpoint's connections see them.
class Receiver {
 public:
  virtual ~Receiver() = default;
  /// Gets each run once and in order. `records` lie in `frame`, which may be shared to keep them.
  /// If it is null, they last only for the call, and may lie where the peer can still write: read a
  /// field once, and use what was checked. False means that they broke the protocol.
  virtual bool on_run(Connection& from, const RunHeader& run, Bytes records,
                      pools::Fragment* frame) = 0;
  /// Nothing more will arrive from this incarnation of the peer, and nothing is still attached.
  virtual void on_lost(Rank peer, Errc cause) = 0;
  /// The peer's device reaches this rank's memory no more, although its frames come another way.
  virtual void on_memory_link_lost(Rank /*peer*/) {}
  virtual void on_opened(Connection& /*connection*/) {}
  /// The way to the peers has gone for good, and with it whatever a wildcard might have matched.
  virtual void on_disconnected(Errc /*cause*/) {}
};

/// Work that waits for room on a connection. It writes only after the small records have.
class DeferredWriter {
 public:
  virtual ~DeferredWriter() = default;
  /// Writes what fits. It is called again for as long as it leaves `scheduled` linked.
  virtual void pump() = 0;

  base::ListHook scheduled;
};

/// A server is rank 0, and has a rank for each client that it can take. Each client sees a job of
/// two, in which it is rank 1.
enum class Role : std::uint8_t { rank, server, client };
inline constexpr Rank server_rank = 0;
inline constexpr Rank client_rank = 1;

inline constexpr std::chrono::milliseconds default_join_timeout = std::chrono::seconds(60);
/// A job's, unless it has a `peer_timeout`.
inline constexpr Duration default_host_timeout = std::chrono::seconds(30);

/// How long a peer on another host may be silent, and whether this side ever is.
struct LivenessConfig {
  /// The one of the two timeouts that applies. Zero means for ever.
  [[nodiscard]] Duration idle_timeout() const noexcept {
    return timeout != Duration() ? timeout : host_timeout;
  }

  Duration timeout{};
  bool is_prompt = true;  ///< This engine is polled even while its program computes.
  /// Where `timeout` is zero: how long the peer and its host may both be silent. So a stopped
  /// process is waited for, and a host that is cut off is not.
  Duration host_timeout{};
};

/// What answers for a rank while its program computes. Known before the handshake.
enum class Responder : std::uint8_t { engine, host, nothing };

/// What all of an endpoint's connections have in common.
struct EndpointParams {
  /// How long a rank that has never answered, and its host, may both be silent. It may still be
  /// starting, so this is never short. Zero leaves it to `connect_timeout`, as does raising that.
  [[nodiscard]] Duration first_contact_timeout() const noexcept {
    if (liveness.idle_timeout() == Duration() || connect_timeout > default_join_timeout) return {};
    return std::max(liveness.idle_timeout(), default_host_timeout);
  }

  Identity identity;
  Receiver& receiver;
  Duration connect_timeout;
  Role role = Role::rank;
  /// Of replies that wait for one peer. One that keeps to its credits cannot ask for so many.
  std::size_t max_queued_bytes = std::size_t{1} << 30;
  LivenessConfig liveness{};
};

/// How readily a connection takes the peer's frames.
enum class Backpressure : std::uint8_t { none, slow, stop };

/// For telemetry. Only datagrams are resent or timed.
struct ConnectionStats {
  std::uint64_t frames_sent = 0;  ///< With runs in them, each counted once.
  std::uint64_t frames_received = 0;
  std::uint64_t frames_resent = 0;
  Duration round_trip{};
  std::size_t frames_in_flight = 0;
  std::size_t frames_allowed = 0;  ///< In flight, by the peer's credit and the network's state.
};

inline constexpr std::size_t no_loans = ~std::size_t{0};

/// Names a frame that a connection has sent.
using Ticket = std::uint64_t;

/// Packs records into frames and gives sources their turns. Each kind of wire has its own way to
/// carry the frames, behind calls that are made by the frame and never by the record.
class Connection {
 public:
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  virtual ~Connection() = default;

  // For the layers above.

  [[nodiscard]] Rank peer() const noexcept { return peer_; }
  /// Why the connection has ended, or `success`.
  [[nodiscard]] Errc error() const noexcept { return error_; }
  /// Once it has ended: whether the program's messages that were written to it may not have reached
  /// the peer. Never so if the peer left in good order. It holds until the connection opens again.
  [[nodiscard]] bool lost_messages() const noexcept { return message_frames_lost_ != 0; }
  /// Whether the peer ended it by leaving in good order.
  [[nodiscard]] bool has_peer_left() const noexcept { return has_peer_left_; }
  /// How many frames, up to the last that holds a message, are not known to have reached the peer.
  [[nodiscard]] std::uint64_t unconfirmed_message_frames() noexcept;
  /// The largest frame, counting a `FrameHeader` even where the wire needs none.
  [[nodiscard]] std::size_t max_payload() const noexcept { return max_payload_; }
  /// Whether the handshake has ever finished.
  [[nodiscard]] bool has_opened() const noexcept { return has_opened_; }
  Outbox& outbox() noexcept { return outbox_; }
  Connection& bulk() noexcept { return *this; }
  [[nodiscard]] const Connection& bulk() const noexcept { return *this; }
  [[nodiscard]] std::size_t queued_bytes() const noexcept {
    return outbox_.queued_frames() * max_payload_;
  }
  [[nodiscard]] bool exceeds_queue_limit() const noexcept {
    return outbox_.queued_frames() != 0 && queued_bytes() > params_.max_queued_bytes;
  }
  [[nodiscard]] bool has_unsent() const noexcept {
    return !outbox_.empty() || has_deferred_writers();
  }

  /// Starts the handshake, if the wire has one and it has not started.
  virtual void connect() noexcept {}
  void schedule(DeferredWriter& source) noexcept;
  /// Whether a source may fill another frame. Some room is kept for small operations.
  [[nodiscard]] virtual bool has_room_for_bulk() noexcept = 0;
  /// Delivers what has been written, and then tells the peer that this side has left. What is
  /// expendable gets a second to arrive, and the rest until the peer is lost.
  virtual void close() noexcept = 0;
  /// Ends the connection and drops what it holds. The layers above hear of it in the next poll.
  virtual void fail(Errc cause) noexcept = 0;
  /// For a server's rank that no client has: it counts as lost, until one comes.
  virtual void vacate() noexcept {}
  /// Holds the peer back, for a receiver that has nowhere to put more.
  virtual void set_backpressure(Backpressure /*backpressure*/) noexcept {}
  [[nodiscard]] virtual ConnectionStats stats() const noexcept = 0;

  /// Says where a flow's bytes from `position` on belong. If that gives true, any of them may be
  /// written there before their turn, and then come as a `placed` record.
  [[nodiscard]] virtual bool post_buffer(const Flow& /*flow*/, std::uint64_t /*position*/,
                                         MutableBytes /*to*/) {
    return false;
  }
  /// Ends that writing, for the whole flow.
  virtual void revoke_buffers(const Flow& /*flow*/) noexcept {}

  /// The smallest piece that a stream lends for the peer to read, rather than copy it into frames.
  /// `room_for_loan` may still decline.
  [[nodiscard]] virtual std::size_t least_loan() const noexcept { return no_loans; }
  /// Whether each side reads the other's memory within one call, if at all.
  [[nodiscard]] virtual bool reads_synchronously() const noexcept { return false; }
  [[nodiscard]] bool is_readable_by_peer() const noexcept {
    return reads_synchronously() && least_loan() != no_loans;
  }
  /// How many bytes are on loan with the frame being delivered.
  [[nodiscard]] virtual std::size_t remote_buffer_size() const noexcept { return 0; }
  /// Copies the start of that loan. False means "not now": the handler returns true having changed
  /// nothing but `to`, and gets the same frame again later. Meanwhile `to` may be written, unless
  /// the connection `reads_synchronously`.
  [[nodiscard]] virtual bool fetch(MutableBytes /*to*/) noexcept { return false; }
  /// Ends that writing.
  virtual void cancel_fetch() noexcept {}
  /// Reads the peer's memory. False if that is refused.
  [[nodiscard]] virtual bool read(std::uint64_t /*address*/, MutableBytes /*to*/) noexcept {
    return false;
  }

  // For streams, whose bytes stay attached to frames or on loan with them.

  [[nodiscard]] virtual bool attaches_user_memory() const noexcept { return false; }
  /// How much of `rest`, which follows `sent` bytes of its transfer, the next frame may lend. Zero
  /// while enough is on loan, and nothing if these bytes are not to be lent.
  [[nodiscard]] virtual std::optional<std::size_t> room_for_loan(Bytes /*rest*/,
                                                                 std::size_t /*sent*/) noexcept {
    return std::nullopt;
  }
  /// Of the frame being built.
  [[nodiscard]] virtual Ticket next_ticket() const noexcept = 0;
  /// Has the peer acknowledge the frame being built without delay.
  virtual void request_acknowledgement() noexcept {}
  /// Whether that frame, and all before it, have let go of their attachments.
  [[nodiscard]] virtual bool is_released(Ticket ticket) noexcept = 0;
  /// The start of the oldest segment that `owner` still has, or null.
  [[nodiscard]] virtual const std::byte* first_attached(const void* owner) noexcept = 0;
  /// The bytes that `owner` had at `from` and after are now at `to`.
  virtual void move_attached(const void* owner, const std::byte* from,
                             const std::byte* to) noexcept = 0;

  // For the outbox.

  /// Where to build the runs of the next frame, or null if there is no room for one.
  virtual std::byte* reserve_frame() noexcept = 0;
  /// Sends the frame last admitted, whose runs take `size` bytes.
  virtual void send_frame(std::size_t size, const ZeroCopySegment& segment) noexcept = 0;
  /// Asks for `service` in the next poll.
  void wake() noexcept;

  // For the transport.

  /// Sends whatever is ready. Returns whether it wants the next poll too.
  virtual bool service() = 0;
  /// Returns whether any timer is still running.
  virtual bool on_tick(Time /*now*/) { return false; }
  virtual void check_liveness() noexcept = 0;

  base::ListHook ready_hook;
  base::ListHook timed_hook;

 protected:
  Connection(Transport& transport, const EndpointParams& params, Rank peer) noexcept
      : transport_(transport), params_(params), peer_(peer) {}

  [[nodiscard]] Transport& transport() const noexcept { return transport_; }
  [[nodiscard]] const EndpointParams& params() const noexcept { return params_; }
  [[nodiscard]] bool has_deferred_writers() const noexcept { return !sources_.empty(); }

  void mark_open(std::size_t max_payload) noexcept {
    error_ = success;
    max_payload_ = max_payload;
    has_opened_ = true;
    has_peer_left_ = false;
    message_frames_lost_ = 0;
    linger_until_ = Time::max();
    params_.receiver.on_opened(*this);
  }
  void mark_vacant() noexcept { error_ = Errc::peer_lost; }
  /// Comes before `mark_ended`.
  void mark_peer_left() noexcept { has_peer_left_ = true; }
  /// Call it while `unconfirmed_frames` can still tell.
  void mark_ended(Errc cause) noexcept;
  void report_loss();
  /// For a closing connection: whether it has waited long enough, with nothing left to deliver that
  /// the program counts on. `unconfirmed` is as from `unconfirmed_frames`.
  [[nodiscard]] bool has_lingered(Time now, std::uint64_t unconfirmed, bool has_answered) noexcept;

  /// Sends the queued frames, what the sources have, and the frame being built.
  void send_ready() {
    if (outbox_.queued_frames() != 0) [[unlikely]]
      outbox_.drain();
    if (!sources_.empty()) pump_sources();
    if (outbox_.can_attach()) outbox_.seal();
  }

  /// Hands a frame's runs to the layers above. False if they broke the protocol.
  [[gnu::always_inline]] bool deliver(Bytes runs, pools::Fragment* frame) {
    const auto visit = [&](const RunHeader& run, Bytes records) {
      return params_.receiver.on_run(*this, RunHeader(run), records, frame);
    };
    return for_each<RunHeader>(runs, visit) && !exceeds_queue_limit();
  }
  [[gnu::cold]] void reject_frame() noexcept;

 private:
  /// How many of the frames last given to `send_frame` the peer may not have.
  [[nodiscard]] virtual std::uint64_t unconfirmed_frames() noexcept = 0;
  void pump_sources();

  Transport& transport_;
  const EndpointParams& params_;
  Rank peer_;
  Errc error_ = success;
  bool loss_unreported_ = false;
  bool has_opened_ = false;
  bool has_peer_left_ = false;
  std::size_t max_payload_ = least_max_payload;
  Outbox outbox_{*this};
  base::List<DeferredWriter, &DeferredWriter::scheduled> sources_;
  std::uint64_t message_frames_lost_ = 0;
  Time linger_until_ = Time::max();
};

}  // namespace oriel::transport
