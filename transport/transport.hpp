// One engine's connections, and the poll loop that moves their frames.
#pragma once

#include <array>
#include <memory>
#include <oriel/counters.hpp>
#include <vector>

#include "pools/fragment_pool.hpp"
#include "pools/idle_reaper.hpp"
#include "transport/datagram/datagram_connection.hpp"
#include "transport/datagram/transmitter.hpp"
#include "transport/peers.hpp"
#include "transport/rdma/rdma_poller.hpp"
#include "transport/shm/shm_poller.hpp"

namespace oriel::transport {

/// A poll visits only the connections that have something to send or a timer running.
class Transport {
 public:
  Transport(pools::FragmentPool& pool, Counters& counters) noexcept
      : pool_(pool), counters_(counters), transmitter_(counters) {}

  /// Adds an endpoint, and polls the drivers and the mesh on its paths from now on, and `device`.
  /// One endpoint at most has a device, or a relay.
  Peers& add_endpoint(const EndpointParams& params, std::vector<Path> paths,
                      drivers::rdma::Device* device = nullptr);

  /// Receives a burst from each driver and ring, fires timers and transmits. Returns whether a
  /// frame moved.
  bool poll(Time now);
  /// Sends what has been written, without receiving.
  void transmit() {
    if (!ready_.empty()) serve_ready();
    if (links_.device() != nullptr) [[unlikely]]
      post_works();
  }

  /// Whether a poll would find nothing to do, unless a ring brought it.
  [[nodiscard]] bool waits_only_for_shm(Time now) const noexcept {
    return drivers_.empty() && ready_.empty() && now < next_tick_ && !has_progressed_ &&
           rings_.has_one_door() && links_.device() == nullptr && relay_ == nullptr;
  }
  /// Stands in for up to `looks` such polls, and notices a frame far sooner than they would.
  [[gnu::always_inline]] bool spin_on_shm(unsigned looks) {
    const std::size_t count = rings_.await_frame(looks);
    transmit();
    counters_.frames_received += count;
    return count != 0;
  }

  /// For a pool that other transports use too: while it is low, this one keeps at most `frames` for
  /// resending.
  void set_frame_quota(std::size_t frames) noexcept { share_ = frames; }

  // For connections.

  [[nodiscard]] bool is_at_frame_quota() const noexcept;
  /// Whether the pool can spare a frame that has come early.
  [[nodiscard]] bool can_buffer_out_of_order() const noexcept {
    return share_ ? !pool_.low() : !pool_.exhausted();
  }
  Connection& add_connection(const EndpointParams& params, Rank peer, Path path);
  [[nodiscard]] pools::FragmentPool& pool() const noexcept { return pool_; }
  [[nodiscard]] Counters& counters() const noexcept { return counters_; }
  [[nodiscard]] Transmitter& transmitter() noexcept { return transmitter_; }
  [[nodiscard]] pools::IdleReaper& reaper() noexcept { return reaper_; }
  [[nodiscard]] ShmPoller& rings() noexcept { return rings_; }
  [[nodiscard]] RdmaPoller& links() noexcept { return links_; }
  [[nodiscard]] Time now() const noexcept { return now_; }
  /// The end of the latest gap between two polls that was long enough to pass for queueing.
  [[nodiscard]] Time back_at() const noexcept { return back_at_; }
  /// Whether frames that arrived in that gap may still be waiting.
  [[nodiscard]] bool is_catching_up() const noexcept { return is_catching_up_; }
  /// Whether a poll has found the drivers empty since the last check of liveness.
  [[nodiscard]] bool has_drained() const noexcept { return has_drained_; }
  /// Makes the poll say that something moved, although no frame did.
  void note_progress() noexcept { has_progressed_ = true; }

  void wake(Connection& connection) noexcept {
    if (connection.ready_hook.is_linked()) return;
    ready_.push_back(connection);
    if (!connection.timed_hook.is_linked()) timed_.push_back(connection);
  }

  /// Has the next poll tell `connection` the time, unless another has asked first.
  bool stamp_next_poll(DatagramConnection& connection) noexcept {
    if (unstamped_ != nullptr) return false;
    unstamped_ = &connection;
    return true;
  }

 private:
  void serve_ready();
  void post_works() noexcept;
  void on_frame(pools::FragmentPtr frame, const drivers::Driver& from);
  void on_tokenless(const pools::Fragment& frame, const FrameHeader& header, Bytes body);
  void tick();
  void check_liveness() noexcept;

  pools::FragmentPool& pool_;
  Counters& counters_;
  Transmitter transmitter_;
  std::array<pools::FragmentPtr, drivers::burst_size> arrivals_;
  std::vector<drivers::Driver*> drivers_;
  pools::IdleReaper reaper_;
  ShmPoller rings_;
  RdmaPoller links_;
  Relay* relay_ = nullptr;
  std::vector<std::unique_ptr<Peers>> endpoints_;
  base::List<Connection, &Connection::ready_hook> ready_;
  base::List<Connection, &Connection::timed_hook> timed_;
  std::vector<std::unique_ptr<Connection>> connections_;
  std::vector<DatagramConnection*> by_token_index_;
  DatagramConnection* unstamped_ = nullptr;
  bool has_progressed_ = false;
  bool is_catching_up_ = false;
  bool has_drained_ = false;
  Time now_;
  Time back_at_;
  Time next_tick_;
  Time next_liveness_check_;
  Duration shortest_patience_ = Duration::max();
  std::size_t next_to_check_ = 0;
  std::optional<std::size_t> share_;
};

}  // namespace oriel::transport
