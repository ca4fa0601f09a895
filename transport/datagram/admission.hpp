// Gives a server's ranks to clients that come and go.
#pragma once

#include <boost/circular_buffer.hpp>
#include <map>
#include <optional>
#include <vector>

#include "drivers/driver.hpp"
#include "transport/datagram/packet_protection.hpp"
#include "transport/peers.hpp"

namespace oriel::transport {

class DatagramPoller;

/// Whether `hello` is signed with the endpoint's key, by a rank that a datagram wire reaches.
[[nodiscard]] bool is_valid(const Hello& hello, const Peers& peers) noexcept;

/// Adds a peer for each client's first hello, and removes it when the client has gone. The server
/// uses a new nonce for each, and so new tokens: a replayed frame of an earlier client is never
/// taken for a later one's.
///
/// A client that did not close, such as one that was stopped for too long, may not know that it has
/// been removed. As in QUIC's closing state, its frames are answered with `closed`.
class Admission final : Listener {
 public:
  Admission(Peers& peers, DatagramPoller& poller, drivers::Driver& driver);

  /// Returns false if the sender is refused for its key or its version.
  bool on_hello(const Hello& hello, const pools::Fragment& frame);
  /// Answers `frame` if `token` is that of a removed client.
  void answer_removed(std::uint64_t token, const pools::Fragment& frame);
  void on_tick(Time now);

 private:
  struct Client {
    EndpointParams params;
    Rank rank;
    drivers::Route route;
    Time handshake_deadline;
  };
  struct RankHistory {
    Time freed_at;  // the clock's epoch if it was never used
    RankHold hold = RankHold::none;
  };

  void hold(Rank rank, RankHold reason) noexcept override { history_[rank].hold = reason; }
  void stop_admitting() noexcept override { is_admitting_ = false; }
  void remove_departed();
  [[nodiscard]] std::optional<Rank> choose_rank() const;
  void report_other_version(const Hello& hello) noexcept;
  void refuse(const Hello& hello, const pools::Fragment& frame, Errc cause);

  Peers& peers_;
  DatagramPoller& poller_;
  drivers::Driver& driver_;
  std::map<Nonce, Client> clients_;
  std::vector<RankHistory> history_;
  boost::circular_buffer<Tombstone> tombstones_{1024};
  bool is_admitting_ = true;
  bool has_met_other_version_ = false;
  Time next_accept_;
  Time next_sweep_;
};

}  // namespace oriel::transport
