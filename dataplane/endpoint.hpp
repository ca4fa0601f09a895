// One rank of one job, inside an engine: its groups and its windows.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "collective/groups.hpp"
#include "rma/budget.hpp"
#include "rma/catalogue.hpp"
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
  transport::Role role = transport::Role::rank;
  transport::Patience patience{};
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
  rma::Inquiries inquiries;

 private:
  bool on_run(transport::Connection& from, const transport::RunHeader& run, Bytes records,
              pools::Fragment* frame) override;
  void on_opened(transport::Connection& connection) override {
    groups.on_opened(connection.peer());
  }
  void on_lost(Rank peer, Errc cause) override;
  void on_memory_link_lost(Rank peer) override { guest.census().on_lost(peer); }
  void on_cut_off(Errc cause) override { groups.on_cut_off(cause); }
  bool on_clients_messages(transport::Connection& from, const transport::RunHeader& run,
                           Bytes records, pools::Fragment* frame);

  std::optional<rma::Budget> budget_;  // a server's
};

}  // namespace oriel::dataplane
