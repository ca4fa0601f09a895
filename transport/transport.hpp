// One engine's peers, and the poll loop that moves their frames.
#pragma once

#include <list>
#include <memory>
#include <optional>
#include <oriel/counters.hpp>
#include <vector>

#include "pools/fragment_pool.hpp"
#include "pools/idle_reaper.hpp"
#include "transport/datagram/transmitter.hpp"
#include "transport/peer_table.hpp"
#include "transport/peers.hpp"
#include "transport/poller.hpp"
#include "transport/shm/shm_poller.hpp"

namespace oriel::transport {

/// A poll visits only the connections that have a frame, something to send or a timer running.
class Transport {
 public:
  Transport(pools::FragmentPool& pool, Counters& counters) noexcept
      : pool_(pool), counters_(counters), transmitter_(counters) {}

  /// Adds an endpoint, and from now on polls the wires on its paths, and `device`. One endpoint at
  /// most has a device.
  Peers& add_endpoint(const EndpointParams& params, std::vector<Path> paths,
                      drivers::rdma::Device* device = nullptr);

  /// Polls the wire of `path`, whether or not a peer is on it.
  void add_wire(Peers& endpoint, const Path& path) { poller_for(endpoint, path); }
  /// Adds the peer at `path`, whose wire may be new. `params` must outlive the peer.
  PeerId add_peer(Peers& endpoint, const EndpointParams& params, Rank rank, const Path& path);
  /// Frees the peer's connection, which has ended and has no channels.
  void remove_peer(PeerId id) { table_.remove(id); }
  [[nodiscard]] const PeerTable<Connection>& peer_table() const noexcept { return table_; }

  /// Receives a burst from each poller, fires timers and transmits. Returns whether a frame moved.
  bool poll(Time now);
  /// Sends what has been written, without receiving.
  void transmit() {
    if (!ready_.empty()) serve_ready();
    if (batching_poller_ != nullptr) [[unlikely]]
      batching_poller_->flush();
  }

  /// See `Poller::arm`. The next poll then asks every wire, and looks at every timer.
  void arm();
  /// See `Poller::add_wakeups`.
  void add_wakeups(Wakeups& wakeups) const;
  /// Whether no connection has anything to send, or a timer running.
  [[nodiscard]] bool is_idle() const noexcept {
    return ready_.empty() && timed_.empty() && !has_progressed_;
  }

  /// How many of the frames that were sent or received were pings and pongs.
  [[nodiscard]] std::uint64_t keepalives() const noexcept { return keepalives_; }

  /// Whether only a frame in shared memory could give a poll anything to do.
  [[nodiscard]] bool waits_only_for_shm(Time now) const noexcept {
    return now < shm_only_until_ && ready_.empty() && !has_progressed_;
  }
  /// Replaces up to `attempts` such polls with a tight loop, which notices a frame far sooner.
  [[gnu::always_inline]] bool spin_on_shm(unsigned attempts) {
    const std::size_t count = shm_poller_->spin(attempts);
    if (!ready_.empty()) serve_ready();
    counters_.frames_received += count;
    return count != 0;
  }

  /// See `ShmPoller::await_frame`.
  [[gnu::always_inline]] bool await_frame(const ShmConnection& from, int looks) const noexcept {
    return shm_poller_->await_frame(from, looks);
  }

  /// Says that the program is busy with its neighbours' memory, which counts as their frames do.
  void note_local_work() noexcept { has_local_work_ = true; }

  /// Says whether the program has other work for the core that polls, and is not waiting.
  /// Neighbours are then left to do as much of the copying as they can.
  void set_program_computing(bool computes) noexcept { is_program_computing_ = computes; }
  [[nodiscard]] bool is_program_computing() const noexcept { return is_program_computing_; }

  /// For a pool that other transports use too: while it is low, this one keeps at most `frames` for
  /// retransmission.
  void set_frame_quota(std::size_t frames) noexcept { frame_quota_ = frames; }

  // For pollers and connections.

  /// Calls `service` on each connection that has asked for it.
  void serve_ready();

  [[nodiscard]] bool is_at_frame_quota() const noexcept;
  /// Whether the pool can spare a frame that has arrived ahead of its turn.
  [[nodiscard]] bool can_buffer_out_of_order() const noexcept {
    return frame_quota_ ? !pool_.low() : !pool_.exhausted();
  }
  [[nodiscard]] pools::FragmentPool& pool() const noexcept { return pool_; }
  [[nodiscard]] Counters& counters() const noexcept { return counters_; }
  [[nodiscard]] Transmitter& transmitter() noexcept { return transmitter_; }
  [[nodiscard]] pools::IdleReaper& reaper() noexcept { return reaper_; }
  [[nodiscard]] Time now() const noexcept { return now_; }
  [[nodiscard]] Time last_liveness_check() const noexcept { return last_liveness_check_; }
  /// Makes the poll report progress, although no frame moved.
  void note_progress() noexcept { has_progressed_ = true; }
  void count_keepalive() noexcept { ++keepalives_; }
  /// Lets `spin_on_shm` use a new poller, while the others can be left alone.
  void offer_to_spin(ShmPoller& poller) noexcept { shm_poller_ = &poller; }
  /// Says that one of the wires makes a system call in each poll.
  void note_costly_wire() noexcept { has_costly_wire_ = true; }
  /// Only a poller that asks is flushed, which spares the others a virtual call for each send.
  void flush_after_transmit(Poller& poller) noexcept { batching_poller_ = &poller; }

  void wake(Connection& connection) noexcept {
    if (connection.ready_hook.is_linked()) return;
    ready_.push_back(connection);
    if (!connection.timed_hook.is_linked()) timed_.push_back(connection);
  }

 private:
  Poller& poller_for(Peers& peers, const Path& path);
  std::size_t receive_from(Poller& poller);
  void poll_all_wires();
  void postpone_network() noexcept;
  void tick();
  void check_liveness() noexcept;

  pools::FragmentPool& pool_;
  Counters& counters_;
  Transmitter transmitter_;
  pools::IdleReaper reaper_;
  base::List<Connection, &Connection::ready_hook> ready_;
  base::List<Connection, &Connection::timed_hook> timed_;
  std::vector<std::unique_ptr<Peers>> endpoints_;
  std::list<std::unique_ptr<Poller>> pollers_;  // a list, since one may be added during a poll
  PeerTable<Connection> table_;                 // destroyed before the pollers that index it
  ShmPoller* shm_poller_ = nullptr;
  Poller* batching_poller_ = nullptr;
  bool has_progressed_ = false;
  Time now_;
  Time next_tick_;
  Time shm_only_until_;  // never after the next tick
  bool has_costly_wire_ = false;
  bool has_local_work_ = false;
  bool is_program_computing_ = false;
  std::uint64_t frames_seen_ = 0;  // received by the end of the last poll of all wires
  std::uint64_t keepalives_ = 0;
  Time last_network_frame_;
  Time last_liveness_check_;
  Time next_liveness_check_;
  Time liveness_wakeup_;  // when a sleeper must make that check
  std::uint64_t frames_at_liveness_check_ = 0;
  Duration shortest_idle_timeout_ = Duration::max();
  std::size_t next_to_check_ = 0;
  std::optional<std::size_t> frame_quota_;
};

}  // namespace oriel::transport
