// One attached client, as its core serves it.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "dataplane/daemon/client_memory.hpp"
#include "dataplane/daemon/client_port.hpp"
#include "dataplane/daemon/direct_placement.hpp"
#include "dataplane/daemon/offloaded_windows.hpp"
#include "dataplane/daemon/tx_queue.hpp"
#include "dataplane/engine/engine.hpp"
#include "drivers/shm/buffered_ring_writer.hpp"
#include "transport/transport.hpp"

namespace oriel::dataplane {

/// The client's half of the engine matches messages and starts operations. This half has the same
/// `Transport` and `TargetSide` as a program that owns its wire. The client is not trusted: no
/// state here lies in memory that it can write, and each command is copied before it is checked.
class ClientSession final : transport::Receiver {
 public:
  /// All of it outlives the session.
  struct Client {
    const AttachRequest& request;
    ClientPort& port;
    const base::Descriptor& socket;  ///< Shut down when the client is dropped.
    const ClientMemory& rings;       ///< A `transport::RelaySegment`.
    const ClientMemory& arena;  ///< The client's shared heap: its windows and zero-copy buffers.
    telemetry::Labels labels;
  };

  ClientSession(Client client, drivers::dpdk::Switch& core_switch);
  ~ClientSession() override;

  Engine::Activity poll(Time now);
  /// See `Transport::set_frame_quota`.
  void set_frame_quota(std::size_t frames) noexcept { transport_.set_frame_quota(frames); }
  /// Before the core sleeps: has the client and the session's own wires wake it.
  void arm();
  /// Spares the client from waking the core.
  void disarm() noexcept { segment_.is_dataplane_asleep.store(0, std::memory_order_relaxed); }
  /// See `Poller::add_wakeups`.
  void add_wakeups(transport::Wakeups& wakeups) const;
  [[nodiscard]] const transport::LivenessConfig& liveness() const noexcept {
    return client_.request.config.liveness;
  }
  void describe(const telemetry::Report& report) const;

  // The steps of shutting down, in order.

  /// Takes no commands beyond those that are in the ring now.
  void quiesce() noexcept { commands_left_ = std::min(commands_left_, drivers::shm::cell_count); }
  /// Whether it has taken them.
  [[nodiscard]] bool is_quiesced() noexcept;
  /// Whether the peers have all that the client sent, and the client has all that came for it.
  [[nodiscard]] bool is_drained();
  /// Stops reporting lost peers. When the dataplane stops, clients must get `dataplane_lost`, and
  /// not `peer_lost` for each other.
  void hide_losses() noexcept { hides_losses_ = true; }
  void close() noexcept;
  [[nodiscard]] bool is_closed() const noexcept { return peers_.is_closed(); }
  /// Discards what the peers have not acknowledged, and fails their connections.
  void abort();

  /// At any time: the client has stopped reading, so completions are discarded.
  void stop_writing() noexcept { is_client_reading_ = false; }
  /// At any time between polls: disconnects the client, and takes no more of its commands.
  void drop(const char* drop_reason) noexcept;
  /// Why the client was dropped, or null.
  [[nodiscard]] const char* drop_reason() const noexcept { return drop_reason_; }

 private:
  struct Peer {
    std::uint16_t generation = 0;
    std::optional<TxQueue> tx_queue;      ///< While the connection is open.
    std::vector<std::byte> fetch_buffer;  ///< The destination of an RDMA read from it.
    std::size_t backlog = 0;              ///< Bytes that it has added to an overlong backlog.
    base::ListHook credit_hook;
    base::ListHook throttled_hook;
    Rank rank = 0;

    [[nodiscard]] transport::RelayHeader header(transport::RelayOp op,
                                                std::uint8_t detail = 0) const {
      return {op, detail, static_cast<std::uint16_t>(rank), generation};
    }
  };

  // Commands, in client_commands.cpp. Each returns why to drop the client, or null.
  bool take_commands();
  const char* on_command(drivers::shm::RingReader::Label label);
  const char* on_frame(Peer& peer, drivers::shm::RingReader::Label label, Bytes runs);
  const char* on_control(const transport::RelayHeader& header, Bytes body);
  const char* on_peer_control(const transport::RelayHeader& header, Bytes body);
  [[nodiscard]] Peer* open_peer(const transport::RelayHeader& header) const noexcept;

  // Completions, in client_completions.cpp.
  bool on_run(transport::Connection& from, const transport::RunHeader& run, Bytes records,
              pools::Fragment* frame) override;
  void on_opened(transport::Connection& connection) override;
  void on_lost(Rank rank, Errc cause) override;
  bool forward(transport::Connection& from, transport::RunHeader run, Bytes records);
  bool forward_remote_buffer(transport::Connection& from, const transport::RunHeader& run,
                             Bytes records);
  void apply_backpressure(transport::Connection& from, const Peer& peer) const noexcept;
  void report_delivery(Peer& peer);
  void report_deliveries();
  bool flush_completions();
  template <class... Body>
  void notify(const transport::RelayHeader& header, const Body&... body) {
    if (!is_client_reading_) return;
    must_wake_client_ = true;
    const std::size_t before = completions_.waiting_bytes();
    transport::write_entry(completions_, header, {}, body...);
    unread_notices_ += completions_.waiting_bytes() - before;
  }

  Client client_;
  transport::RelaySegment& segment_;
  drivers::shm::RingReader commands_;
  drivers::shm::BufferedRingWriter completions_;
  ClientPort::Drivers drivers_;
  transport::Transport transport_;
  transport::Peers& peers_;
  std::vector<std::unique_ptr<Peer>> by_rank_;  // from first contact
  base::List<Peer, &Peer::credit_hook> awaiting_credit_;
  base::List<Peer, &Peer::throttled_hook> throttled_;
  DirectPlacement placement_;
  OffloadedWindows windows_;

  std::size_t commands_left_ = ~std::size_t{0};
  std::size_t unread_notices_ = 0;  // the backlog's bytes that are not peers' runs
  std::vector<std::byte> spare_fetch_buffer_;
  std::uint64_t frames_seen_ = 0;      // sent and received, at the last poll in which any moved
  std::uint64_t keepalives_seen_ = 0;  // likewise
  Time next_report_;
  bool is_client_reading_ = true;
  bool hides_losses_ = false;
  bool must_wake_client_ = false;
  bool is_newly_armed_ = false;
  const char* drop_reason_ = nullptr;
};

}  // namespace oriel::dataplane
