// A reliable, ordered flow of frames to and from one peer.
#pragma once

#include <cstdint>
#include <optional>
#include <oriel/counters.hpp>
#include <oriel/types.hpp>

#include "drivers/driver.hpp"
#include "pools/fragment_pool.hpp"
#include "pools/list.hpp"
#include "transport/identity.hpp"
#include "transport/outbox.hpp"
#include "transport/reorder_queue.hpp"
#include "transport/round_trip.hpp"
#include "transport/send_window.hpp"

namespace oriel::transport {

class Transport;

/// The layers above, as one endpoint's connections see them.
class Receiver {
 public:
  virtual ~Receiver() = default;
  /// Gets each run once and in order. `records` lie in `frame`, which may be shared to keep them;
  /// if it is null, they last only for the call. False means that they broke the protocol.
  virtual bool on_run(Connection& from, const RunHeader& run, Bytes records,
                      pools::Fragment* frame) {
    return on_run(from, run, records, *frame);
  }
  virtual bool on_run(Connection&, const RunHeader&, Bytes, pools::Fragment&) { return false; }
  /// Nothing more will arrive from this incarnation of the peer, and nothing is still attached.
  virtual void on_lost(Rank peer, Errc cause) = 0;
};

/// Work that waits for room on a connection. It writes only after the small records have.
class Source {
 public:
  virtual ~Source() = default;
  /// Writes what fits. It is called again for as long as it leaves `scheduled` linked.
  virtual void pump() = 0;

  pools::ListHook scheduled;
};

/// What all of an endpoint's connections have in common.
struct Party {
  Identity identity;
  Receiver& receiver;
  Duration connect_timeout;
};

/// The way to a peer.
struct Path {
  drivers::Driver* driver = nullptr;
  drivers::Route route = 0;
};

class Connection {
 public:
  Connection(Transport& transport, const Party& party, std::uint32_t index, Rank peer, Path path);

  // For the layers above.

  [[nodiscard]] Rank peer() const noexcept { return peer_; }
  /// Why the connection has ended, or `success`.
  [[nodiscard]] Errc error() const noexcept { return error_; }
  [[nodiscard]] std::size_t max_payload() const noexcept { return max_payload_; }
  Outbox& outbox() noexcept { return outbox_; }
  SendWindow& window() noexcept { return window_; }
  [[nodiscard]] bool attaches_user_memory() const noexcept { return wire_.attaches_user_memory; }

  /// Whether a stream may lend its bytes for the peer to read, rather than copy them into frames.
  [[nodiscard]] bool lends() const noexcept { return false; }
  /// How many bytes are on loan with the frame being delivered.
  [[nodiscard]] std::size_t loan_size() const noexcept { return 0; }
  /// Copies the start of that loan. False means "not now": the handler returns true having changed
  /// nothing, and gets the same frame again later.
  [[nodiscard]] bool take_loan(MutableBytes /*to*/) noexcept { return false; }
  /// Reads the peer's memory. False if that is refused.
  [[nodiscard]] bool pull(std::uint64_t /*address*/, MutableBytes /*to*/) noexcept { return false; }

  /// Starts the handshake, unless it has started.
  void connect() noexcept;
  void schedule(Source& source) noexcept;
  /// Whether a source may fill another frame. Some of the window is kept for small operations.
  [[nodiscard]] bool has_room_for_bulk() const noexcept {
    return bulk_budget_ > 0 && window_.in_flight() < peer_credit_ - peer_credit_ / 8;
  }
  /// Has the peer acknowledge the frame being built without delay.
  void request_acknowledgement() noexcept { next_kind_ = FrameKind::urgent_data; }
  /// Delivers what has been written, and then tells the peer that this side has left.
  void close() noexcept;
  /// Ends the connection and drops what it holds. The layers above hear of it in the next poll.
  void fail(Errc cause) noexcept;

  // For the outbox.

  /// A fragment for the next frame, if the window and the pool have room for it.
  pools::FragmentPtr admit_frame() noexcept;
  void send_frame(pools::FragmentPtr frame, const Attachment& attachment) noexcept;
  /// Asks for `service` in the next poll.
  void wake() noexcept;

  // For the transport.

  [[nodiscard]] bool accepts(std::uint64_t token) const noexcept {
    return token == inbound_token_ && peer_incarnation_ != 0;
  }
  /// `frame` has passed its CRC, and bears this connection's token.
  void on_frame(pools::FragmentPtr frame);
  /// `hello` is authentic.
  void on_hello(const Hello& hello);
  /// Sends whatever is ready. Returns whether it stopped only for the other connections' sake.
  bool service();
  /// Returns whether any timer is still running.
  bool on_tick(Time now);
  void check_liveness() noexcept;
  void start_measuring(Time now) noexcept { measured_since_ = now; }

  pools::ListHook ready_hook;
  pools::ListHook timed_hook;

 private:
  enum class State : std::uint8_t { idle, connecting, open, ended };
  enum class Owed : std::uint8_t { nothing, soon, now };  // of acknowledgements

  void on_acknowledgement(const FrameHeader& header) noexcept;
  void on_data(pools::FragmentPtr frame);
  void on_out_of_turn(Sequence sequence, pools::FragmentPtr frame) noexcept;
  void on_timeout(Time now) noexcept;
  void pump_sources();
  void report_loss();
  void establish(const Hello& hello);

  void stamp(pools::Fragment& frame, FrameKind kind, Sequence sequence, Bytes attached) noexcept;
  pools::FragmentPtr keep_for_resending(pools::Fragment& frame,
                                        const Attachment& attachment) noexcept;
  void resend(const pools::Fragment& kept) noexcept;
  void send_control(FrameKind kind, Bytes body = {}) noexcept;
  void send_hello(const Nonce& echo) noexcept;
  [[nodiscard]] bool has_unsent() const noexcept { return !outbox_.empty() || !sources_.empty(); }

  Transport& transport_;
  const Party& party_;
  Path path_;
  drivers::Capabilities wire_;
  std::uint32_t index_;
  Rank peer_;

  State state_ = State::idle;
  Errc error_ = success;
  bool loss_unreported_ = false;
  bool confirmed_ = false;  // the peer is known to have finished the handshake too
  bool closing_ = false;
  bool seems_lost_ = false;
  std::uint64_t peer_incarnation_ = 0;
  std::uint64_t inbound_token_ = 0;
  std::uint64_t outbound_token_ = 0;
  Nonce peer_nonce_{};
  std::size_t max_payload_ = least_max_payload;

  Outbox outbox_{*this};
  pools::List<Source, &Source::scheduled> sources_;
  SendWindow window_;
  std::size_t peer_credit_ = 0;
  int bulk_budget_ = 0;
  FrameKind next_kind_ = FrameKind::data;

  ReorderQueue reorder_;
  Owed owed_ = Owed::nothing;
  unsigned unacknowledged_ = 0;

  RoundTrip round_trip_;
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
