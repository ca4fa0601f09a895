// One rank of one job, inside an engine: its groups and its windows.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "collective/group_table.hpp"
#include "rma/origin/origin_side.hpp"
#include "rma/setup/name_service.hpp"
#include "rma/target/memory_quota.hpp"
#include "rma/target/target_side.hpp"
#include "transport/transport.hpp"

namespace oriel::dataplane {

struct EndpointConfig {
  transport::Identity identity;
  std::vector<transport::Path> paths;  ///< To each rank, this one included.
  Duration connect_timeout;
  std::size_t unexpected_limit;
  drivers::rdma::Device* device = nullptr;
  transport::Role role = transport::Role::rank;
  transport::LivenessConfig liveness{};
};

/// Dispatches incoming runs to the protocol that owns them. The program's commands call the public
/// members directly. None blocks: a call that cannot finish gives `would_block`, or a request.
class Endpoint final : transport::Receiver {
 public:
  Endpoint(transport::Transport& transport, const EndpointConfig& config);

  transport::Peers& peers;
  match::MessageStore store;
  collective::GroupTable groups;
  collective::Group& world = groups.world();
  rma::TargetSide target_side;
  rma::OriginSide origin_side;
  rma::NameLookups name_lookups;

 private:
  bool on_run(transport::Connection& from, const transport::RunHeader& run, Bytes records,
              pools::Fragment* frame) override;
  void on_opened(transport::Connection& connection) override {
    groups.on_opened(connection.peer());
  }
  void on_lost(Rank peer, Errc cause) override;
  void on_memory_link_lost(Rank peer) override { origin_side.lock_recovery().on_lost(peer); }
  void on_disconnected(Errc cause) override { groups.on_disconnected(cause); }
  bool on_clients_messages(transport::Connection& from, const transport::RunHeader& run,
                           Bytes records, pools::Fragment* frame);

  std::optional<rma::MemoryQuota> quota_;  // only a server has one
};

}  // namespace oriel::dataplane
