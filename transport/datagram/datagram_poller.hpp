// Polls the datagram drivers, and finds the connection or the endpoint that each frame is for.
#pragma once

#include <array>
#include <list>
#include <memory>
#include <vector>

#include "pools/recycling_heap.hpp"
#include "transport/auth/key_cache.hpp"
#include "transport/datagram/path/sender_count.hpp"
#include "transport/datagram/server/admission.hpp"
#include "transport/poller.hpp"

namespace oriel::transport {

class DatagramConnection;

class DatagramPoller final : public Poller {
 public:
  explicit DatagramPoller(Transport& transport) : transport_(transport) {}

  bool adopt(Peers& peers, const Path& path) override;
  std::unique_ptr<Connection> make_connection(const EndpointParams& params, Rank peer,
                                              const Path& path, std::uint32_t slot) override;
  std::size_t poll(Time now) override;
  void on_tick(Time now) override;
  void arm() override;
  void add_wakeups(Wakeups& wakeups) const override;

  // For connections and `Admission`.

  /// The connection to a rank on a datagram wire, or null if that rank has no peer.
  [[nodiscard]] DatagramConnection* find(const Peers& peers, Rank rank) const noexcept {
    return peers.find(rank) != nullptr ? by_slot_[peers.id_of(rank).slot] : nullptr;
  }
  /// The connection in `slot` is being destroyed.
  void forget(std::uint32_t slot) noexcept;
  /// A connection with those `params` has ended. `peer` is the other side's nonce.
  void on_ended(const EndpointParams& params, const Nonce& peer) noexcept;
  /// See `Admission::on_frame`.
  void count_unconfirmed(int change) noexcept { unconfirmed_clients_ += change; }
  /// For a new connection. Even one to the same peer, made again, gets another.
  [[nodiscard]] Nonce new_nonce(const Identity& own) noexcept {
    return own.connection_nonce(nonces_made_++);
  }
  [[nodiscard]] KeyCache& key_cache() noexcept { return key_cache_; }
  [[nodiscard]] pools::RecyclingHeap& scoreboard_heap() noexcept { return scoreboard_heap_; }
  /// The end of the latest gap between polls that was long enough to be mistaken for queueing.
  [[nodiscard]] Time resumed_at() const noexcept { return resumed_at_; }
  /// Whether frames that arrived in that gap may still be waiting.
  [[nodiscard]] bool is_catching_up() const noexcept { return is_catching_up_; }
  /// How many frames have come since a poll last found less than a burst.
  [[nodiscard]] std::size_t backlog() const noexcept { return backlog_; }
  [[nodiscard]] SenderCount& bulk_senders() noexcept { return bulk_senders_; }
  /// Whether a poll has found the drivers empty since the last check of liveness.
  [[nodiscard]] bool has_drained() const noexcept;
  /// Frames are written between polls, when the time is unknown. This has the next poll give
  /// `connection` its send time, unless another connection has asked first.
  bool request_send_time(DatagramConnection& connection) noexcept {
    if (awaits_send_time_ != nullptr) return false;
    awaits_send_time_ = &connection;
    return true;
  }

 private:
  struct Endpoint {
    Peers* peers;
    std::unique_ptr<Admission> admission;  // a server's
  };

  void on_frame(pools::FragmentPtr frame, drivers::Driver& from);
  [[gnu::cold]] void on_unknown_token(const pools::Fragment& frame, const FrameHeader& header,
                                      const drivers::Driver& from);
  [[gnu::cold]] void confirm_client(const DatagramConnection& connection,
                                    const pools::Fragment& frame);
  [[gnu::cold]] void on_handshake(const pools::Fragment& frame, drivers::Driver& from);
  bool on_hello(const Endpoint& endpoint, const Hello& hello, const pools::Fragment& frame,
                drivers::Driver& from) const;
  /// Calls `visit` with the connection of each client to its server.
  template <class Visit>
  void for_each_server(Visit visit) const;

  Transport& transport_;
  std::list<drivers::Driver*> drivers_;       // a list, since one may be added during a poll
  std::vector<DatagramConnection*> by_slot_;  // a token's low bits are its connection's slot
  DatagramConnection* awaits_send_time_ = nullptr;
  bool is_catching_up_ = false;
  int unconfirmed_clients_ = 0;
  std::size_t backlog_ = 0;
  SenderCount bulk_senders_;
  Time polled_at_;
  Time received_at_;
  Time drained_at_;
  Time resumed_at_;
  std::vector<Endpoint> endpoints_;
  KeyCache key_cache_;
  pools::RecyclingHeap scoreboard_heap_;
  std::uint64_t nonces_made_ = 0;
  std::array<pools::FragmentPtr, drivers::max_burst_size> arrivals_;
};

}  // namespace oriel::transport
