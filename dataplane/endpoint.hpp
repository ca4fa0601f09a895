// One rank of one job, inside an engine: its groups and its windows.
#pragma once

#include <cstddef>
#include <vector>

#include "collective/groups.hpp"
#include "rma/guest.hpp"
#include "rma/host.hpp"
#include "transport/transport.hpp"

namespace oriel::dataplane {

struct EndpointConfig {
  transport::Identity identity;
  std::vector<transport::Path> paths;  ///< To each rank, this one included.
  Duration connect_timeout;
  std::size_t unexpected_limit;
  drivers::rdma::Device* device = nullptr;
};

/// The members' calls are the engine's commands. None blocks: those that cannot finish give
/// `would_block`, or a request to watch.
class Endpoint final : transport::Receiver {
 public:
  Endpoint(transport::Transport& transport, const EndpointConfig& config);

  transport::Peers& peers;
  match::Store store;
  collective::Groups groups;
  collective::Group& world = groups.world();
  rma::Host host;
  rma::Guest guest;

 private:
  bool on_run(transport::Connection& from, const transport::RunHeader& run, Bytes records,
              pools::Fragment* frame) override;
  void on_lost(Rank peer, Errc cause) override;
  void on_memory_link_lost(Rank peer) override { host.judge_locks(peer); }
};

}  // namespace oriel::dataplane
