// Polls the completion ring of a program's dataplane, and hands each completion to its connection.
#pragma once

#include <memory>
#include <vector>

#include "transport/peers.hpp"
#include "transport/relay/relay_connection.hpp"

namespace oriel::transport {

/// For a server, the dataplane admits the clients. This adds a peer when it reports one opened, and
/// removes the peer soon after its connection ends.
class RelayPoller final : public Poller, Listener {
 public:
  RelayPoller(Peers& peers, Relay& relay);

  bool adopt(Peers& /*peers*/, const Path& path) override { return path.relay == &relay_; }
  std::unique_ptr<Connection> make_connection(const EndpointParams& params, Rank peer,
                                              const Path& path, std::uint32_t slot) override;
  std::size_t poll(Time now) override;
  void on_tick(Time now) override;
  void arm() override;
  void add_wakeups(Wakeups& wakeups) const override;

  void forget(Rank peer) noexcept { connections_[peer] = nullptr; }

 private:
  void hold(Rank rank, RankHold reason) noexcept override;
  void stop_admitting() noexcept override { relay_.post({RelayOp::stop_admitting}); }
  [[nodiscard]] bool is_client(Rank rank) const noexcept {
    return peers_.role() == Role::server && rank != server_rank;
  }
  void on_completion(const RelayHeader& header, Bytes body);

  Peers& peers_;
  Relay& relay_;
  std::vector<RelayConnection*> connections_;  // by rank
  Time next_check_;
  bool is_newly_armed_ = false;
};

}  // namespace oriel::transport
