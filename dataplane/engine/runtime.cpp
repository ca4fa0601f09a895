#include "dataplane/engine/runtime.hpp"

#include <algorithm>

#include "base/call_system.hpp"
#include "drivers/settings.hpp"
#include "transport/telemetry_rows.hpp"

namespace oriel::dataplane {
namespace {

/// The fields of each rank's line in the address exchange, by rank.
struct Addresses {
  explicit Addresses(const std::vector<std::string>& lines) {
    for (const std::string& line : lines) {
      const auto [addresses, payload] = drivers::split(line, '\t');
      const auto [machine, wire_addresses] = drivers::split(addresses, ';');
      const auto [by_memory, by_wire] = drivers::split(wire_addresses, ';');
      payloads.emplace_back(payload);
      machines.emplace_back(machine);
      shared.emplace_back(by_memory);
      wires.push_back(WireAddress::parse(by_wire));
    }
  }

  std::vector<std::string> machines;
  std::vector<std::string> shared;
  std::vector<WireAddress> wires;
  std::vector<std::string> payloads;
};

// For a `catch` block. Tells the other ranks why this one cannot join, and rethrows.
[[noreturn]] void publish_and_rethrow(const AddressExchange& exchange) {
  try {
    base::rethrow_as_error();
  } catch (const Error& error) {
    const base::ReserveScope scope(base::UseReserve::always);
    exchange.publish_failure(error);
    throw;
  }
}

// A gather has no timeout, so a rank that fails here must still take part in it.
drivers::Wires wires_for(const Config& config) try {
  if (config.has_local_address() || !config.dataplane.empty()) return {};
  const int ranks = config.role == transport::Role::rank ? config.size : 1;
  return drivers::Wires::choose(config.wire, ranks, config.faults.any());
} catch (...) {
  if (config.gather) publish_and_rethrow(AddressExchange(config));
  throw;
}

HostPlace place_among(const std::vector<std::string>& machines, Rank rank) {
  const auto count_until = [&](std::size_t end) {
    return static_cast<int>(std::ranges::count(std::span(machines).first(end), machines[rank]));
  };
  return {count_until(rank), count_until(machines.size())};
}

// Whether all ranks on this host use one dataplane. Only then can it hold the locks of windows that
// other hosts reach too.
bool has_one_dataplane(const drivers::shm::Mesh& mesh, const Addresses& addresses) {
  const WireAddress& own = addresses.wires[mesh.rank_at(mesh.own_slot())];
  for (drivers::Slot slot = 0; slot < mesh.size(); ++slot) {
    if (!own.shares_dataplane(addresses.wires[mesh.rank_at(slot)])) return false;
  }
  return true;
}

Error unreachable(Rank rank, bool both_share_memory, const std::string& wire) {
  if (both_share_memory) {
    return bad_option(
        "rank {} is on another host or in another network namespace, where shared memory does not "
        "reach; give all ranks a wire between hosts: shm+verbs, shm+af_xdp:IFACE or "
        "shm+af_packet:IFACE",
        rank);
  }
  return bad_option("rank {} is not on the wire '{}'; give all ranks one wire", rank, wire);
}

}  // namespace

Runtime::Runtime(const Config& config) : Runtime(config, wires_for(config)) {}

Runtime::Runtime(const Config& config, drivers::Wires wires)
    : Runtime(config, wires, AddressExchange(config)) {}

Runtime::Runtime(const Config& config, drivers::Wires& wires, const AddressExchange& exchange) try
    : rejoin_state_(config.rejoin_state),
      wire_name_(config.has_local_address() ? "shm" : config.wire),
      pool_(LocalNetwork::pool_sizes(config, wires)),
      network_(config, wires, exchange.path_prefix(), pool_, counters_) {
  std::unique_ptr<DaemonLink> link;
  if (!config.dataplane.empty()) {
    link = std::make_unique<DaemonLink>(config, exchange);
    wire_name_ = link->wire;
    wires.shared = link->shared;
  }
  Paths paths(config.size);
  if (config.role == transport::Role::rank) {
    paths = join_job(config, wires.shared, link.get(), exchange);
  } else if (link) {
    attach(*link, {}, paths);
  } else {
    paths.assign(config.size, network_.service_path(config));
    paths[config.rank] = {&loopback_};
  }
  const transport::Identity identity(config.secret(), config.rank, exchange.generation(),
                                     transport::Identity::random_nonce());
  endpoint_ =
      &engine_.add_endpoint({identity, std::move(paths), config.join_timeout,
                             config.unexpected_limit, device(), config.role, config.liveness});
} catch (...) {
  publish_and_rethrow(exchange);
}

Runtime::Runtime(Isolated /*tag*/, drivers::Wires none)
    : rejoin_state_(nullptr),
      pool_({.frames = 0, .for_ports = false}),
      network_(Config(), none, {}, pool_, counters_) {
  const transport::Identity identity({}, 0, 0, {});
  endpoint_ = &engine_.add_endpoint({identity, {{&loopback_}}, {}, 0});
}

// Peers and the dataplane must stop reading zero-copy buffers before the engine frees them.
Runtime::~Runtime() {
  if (mesh_) mesh_->leave();
  if (relay_) relay_->hang_up();
}

// With a dataplane, a rank's path to itself goes through it too, since it holds the windows' locks.
Runtime::Paths Runtime::join_job(const Config& config,
                                 std::optional<drivers::shm::MeshOptions> shared, DaemonLink* link,
                                 const AddressExchange& exchange) {
  const transport::SharedKey key(config.secret(), transport::SharedKey::Domain::shm);
  std::optional<drivers::shm::ShmBootstrap> bootstrap;
  if (shared) bootstrap.emplace(key, config.rank);
  const WireAddress own = link != nullptr ? link->address : network_.address();
  Time deadline = Clock::now() + config.join_timeout;
  Addresses addresses(
      exchange.exchange(fmt::format("{};{};{}\t{}", drivers::shm::this_machine(),
                                    bootstrap ? bootstrap->address() : "", own.to_string(),
                                    rejoin_state_ != nullptr ? rejoin_state_->payload : ""),
                        deadline));
  if (rejoin_state_ != nullptr) {
    rejoin_state_->peer_payloads = std::move(addresses.payloads);
    deadline = Clock::now() + rejoin_state_->handshake_timeout;
  }
  host_place_ = place_among(addresses.machines, config.rank);
  if (bootstrap && shared) {
    mesh_ = std::make_unique<drivers::shm::Mesh>(
        *bootstrap, addresses.shared, *shared, deadline,
        rejoin_state_ != nullptr ? &rejoin_state_->rings : nullptr);
    has_rings_ =
        static_cast<int>(mesh_->size()) == config.size || !has_one_dataplane(*mesh_, addresses);
  }

  Paths paths(config.size);
  for (Rank rank = 0; rank < config.size; ++rank) {
    if (const auto slot = has_rings_ ? mesh_->slot_of(rank) : std::nullopt) {
      paths[rank] = {.route = *slot, .mesh = mesh_.get()};
      if (link != nullptr) addresses.wires[rank] = {};
    } else if (rank == config.rank) {
      if (link == nullptr) paths[rank] = {&loopback_};
    } else if (!own.reaches(addresses.wires[rank])) {
      throw unreachable(rank, mesh_ && !addresses.shared[rank].empty(), wire_name_);
    }
  }
  link != nullptr ? attach(*link, addresses.wires, paths)
                  : network_.resolve_paths(addresses.wires, paths, deadline);
  return paths;
}

void Runtime::attach(DaemonLink& link, std::span<const WireAddress> ranks, Paths& paths) {
  relay_ = std::make_unique<transport::Relay>(std::move(link).finish(ranks));
  for (transport::Path& path : paths) {
    if (!path.exists()) path.relay = relay_.get();
  }
}

base::Doorbell& Runtime::doorbell() noexcept {
  if (has_rings_) return mesh_->notify_page(mesh_->own_slot()).doorbell();
  if (rejoin_state_ != nullptr) return rejoin_state_->doorbell;
  if (relay_) return relay_->doorbell();
  return network_.doorbell() != nullptr ? *network_.doorbell() : doorbell_;
}

bool Runtime::rings_doorbell() const noexcept {
  if (mesh_) return static_cast<int>(mesh_->size()) == endpoint_->peers.size();
  return rejoin_state_ == nullptr && (relay_ || network_.doorbell() != nullptr);
}

bool Runtime::offloads_windows_of(const match::Members& members) const noexcept {
  if (!mesh_ || has_rings_) return relay_ && !mesh_;
  for (Rank rank = 0; rank < members.size(); ++rank) {
    if (!mesh_->slot_of(members.job_rank(rank))) return true;
  }
  return false;
}

void Runtime::describe(const telemetry::Report& report) const {
  const base::ReserveScope scope(base::UseReserve::never);  // an observer must not fail the node
  report.add(transport::port_row(wire_name_, counters_, pool_));
  transport::describe_peers(endpoint_->peers, report);
  endpoint_->target_side.describe(report);
}

}  // namespace oriel::dataplane
