// One engine's connections, and the poll loop that moves their frames.
#pragma once

#include <array>
#include <memory>
#include <oriel/counters.hpp>
#include <vector>

#include "transport/connection.hpp"
#include "transport/peers.hpp"
#include "transport/transmitter.hpp"

namespace oriel::transport {

/// A poll visits only the connections that have something to send or a timer running.
class Transport {
 public:
  Transport(pools::FragmentPool& pool, Counters& counters) noexcept
      : pool_(pool), counters_(counters), transmitter_(counters) {}

  /// Adds an endpoint, and polls the drivers on its paths from now on.
  Peers& add_endpoint(const Party& party, std::vector<Path> paths);

  /// Receives a burst from each driver, fires timers and transmits. Returns whether a frame moved.
  bool poll(Time now);
  /// Sends what has been written, without receiving.
  void transmit();

  // For connections.

  Connection& add_connection(const Party& party, Rank peer, Path path);
  [[nodiscard]] pools::FragmentPool& pool() const noexcept { return pool_; }
  [[nodiscard]] Counters& counters() const noexcept { return counters_; }
  [[nodiscard]] Transmitter& transmitter() noexcept { return transmitter_; }
  [[nodiscard]] Time now() const noexcept { return now_; }

  void wake(Connection& connection) noexcept {
    if (connection.ready_hook.is_linked()) return;
    ready_.push_back(connection);
    if (!connection.timed_hook.is_linked()) timed_.push_back(connection);
  }

  /// Has the next poll tell `connection` the time, unless another has asked first.
  bool stamp_next_poll(Connection& connection) noexcept {
    if (unstamped_ != nullptr) return false;
    unstamped_ = &connection;
    return true;
  }

 private:
  void on_frame(pools::FragmentPtr frame);
  void on_hello(Bytes body);
  void tick();
  void check_liveness() noexcept;

  pools::FragmentPool& pool_;
  Counters& counters_;
  Transmitter transmitter_;
  std::array<pools::FragmentPtr, drivers::burst_size> arrivals_;
  std::vector<drivers::Driver*> drivers_;
  std::vector<std::unique_ptr<Peers>> endpoints_;
  pools::List<Connection, &Connection::ready_hook> ready_;
  pools::List<Connection, &Connection::timed_hook> timed_;
  std::vector<std::unique_ptr<Connection>> connections_;
  Connection* unstamped_ = nullptr;
  Time now_;
  Time next_tick_;
  Time next_liveness_check_;
  std::size_t next_to_check_ = 0;
};

}  // namespace oriel::transport
