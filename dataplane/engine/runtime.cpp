#include "dataplane/engine/runtime.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/call_system.hpp"
#include "dataplane/bootstrap/option.hpp"
#include "transport/telemetry_rows.hpp"

namespace oriel::dataplane {

/// The fields of each rank's line in the address exchange, by rank.
struct Runtime::Addresses {
  explicit Addresses(const std::vector<std::string>& lines) {
    for (const std::string& line : lines) {
      const auto [addresses, payload] = drivers::split(line, '\t');
      const auto [domain, wire_addresses] = drivers::split(addresses, ';');
      const auto [by_memory, by_wire] = drivers::split(wire_addresses, ';');
      payloads.emplace_back(payload);
      machines.emplace_back(drivers::split(domain, ':').first);
      domains.emplace_back(domain);
      shared.emplace_back(by_memory);
      wires.push_back(WireAddress::parse(by_wire));
    }
  }

  /// Whether a rank has `auto` for its wire, and what that opens first does not join all ranks.
  [[nodiscard]] bool need_udp() const {
    if (std::ranges::none_of(wires, &WireAddress::can_add_udp)) return false;
    for (std::size_t rank = 1; rank < wires.size(); ++rank) {
      if (domains[rank] != domains[0] || shared[rank].empty() != shared[0].empty()) return true;
    }
    return false;
  }

  /// Memory is not shared with another user, so such a neighbour is left to the other wire, if
  /// there is one.
  void leave_other_users_out_of_mesh(Rank own) {
    for (std::size_t rank = 0; rank < wires.size(); ++rank) {
      if (domains[rank] != domains[own] && wires[own].reaches(wires[rank])) shared[rank].clear();
    }
  }

  std::vector<std::string> machines;
  std::vector<std::string> domains;  ///< `MACHINE:NETWORK:USER`, within which memory can be shared.
  std::vector<std::string> shared;
  std::vector<WireAddress> wires;
  std::vector<std::string> payloads;
};

namespace {

// For a `catch` block. Tells the other ranks why this one cannot join, and rethrows.
[[noreturn]] void publish_and_rethrow(AddressExchange& exchange) {
  try {
    base::rethrow_as_error();
  } catch (const Error& error) {
    const base::ReserveScope scope(base::UseReserve::always);
    exchange.publish_failure(error);
    throw;
  }
}

// The other ranks cannot know that this host lacks a device, so they are told. And a gather has no
// timeout, so a rank must take part in it whatever has failed.
drivers::Wires wires_for(const Config& config) try {
  if (config.has_local_address() || !config.dataplane.empty()) return {};
  return config.role == transport::Role::rank
             ? drivers::Wires::for_job(config.wire, config.size, config.faults.any())
             : drivers::Wires::for_service(config.wire, config.faults.any());
} catch (const std::exception& failure) {
  const auto* error = dynamic_cast<const Error*>(&failure);
  if (!config.gather && (error == nullptr || error->code() != Errc::wire_unavailable)) throw;
  AddressExchange exchange(config);
  publish_and_rethrow(exchange);
}

HostPlace place_among(const std::vector<std::string>& machines, Rank rank) {
  const auto count_until = [&](std::size_t end) {
    return static_cast<int>(std::ranges::count(std::span(machines).first(end), machines[rank]));
  };
  return {count_until(rank), count_until(machines.size())};
}

std::vector<Rank> lowest_ranks_in(const std::vector<std::string>& domains) {
  std::map<std::string_view, Rank> lowest;
  std::vector<Rank> ranks;
  ranks.reserve(domains.size());
  for (const std::string& domain : domains) {
    ranks.push_back(lowest.try_emplace(domain, static_cast<Rank>(ranks.size())).first->second);
  }
  return ranks;
}

// Whether all ranks on this host use one dataplane. Only then can it hold the locks of windows that
// other hosts reach too.
bool has_one_dataplane(const drivers::shm::Mesh& mesh, std::span<const WireAddress> ranks) {
  const WireAddress& own = ranks[mesh.rank_at(mesh.own_slot())];
  for (drivers::Slot slot = 0; slot < mesh.size(); ++slot) {
    if (!own.shares_dataplane(ranks[mesh.rank_at(slot)])) return false;
  }
  return true;
}

Error unreachable(Rank rank, bool both_share_memory, const std::string& wire) {
  if (both_share_memory) {
    return bad_option(
        "rank {} is on another host or in another network namespace, where shared memory does not "
        "reach; give all ranks a wire between hosts: auto, shm+verbs, shm+af_xdp:IFACE or "
        "shm+af_packet:IFACE",
        rank);
  }
  return bad_option("rank {} is not on the wire '{}'; give all ranks one wire", rank, wire);
}

}  // namespace

Runtime::Runtime(const Config& config) : Runtime(config, wires_for(config)) {}

Runtime::Runtime(const Config& config, drivers::Wires wires)
    : Runtime(config, wires, AddressExchange(config)) {}

Runtime::Runtime(const Config& config, drivers::Wires& wires, AddressExchange&& exchange) try
    : rejoin_state_(config.rejoin_state),
      wire_name_(config.has_local_address() ? "shm" : config.wire) {
  open_network(config, wires, exchange.path_prefix());
  std::unique_ptr<DaemonLink> link;
  if (!config.dataplane.empty()) {
    link = std::make_unique<DaemonLink>(config, exchange);
    wire_name_ = link->wire;
    wires.shared = link->shared;
  }
  Paths paths(config.size);
  if (config.role == transport::Role::rank) {
    paths = join_job(config, wires, link.get(), exchange);
  } else if (link) {
    attach(*link, {}, paths);
  } else {
    paths.assign(config.size, network_->service_path(config));
    paths[config.rank] = {&*loopback_};
  }
  const transport::Identity identity(config.secret(), config.rank, exchange.generation(),
                                     transport::Identity::random_nonce());
  endpoint_ = &engine_.emplace(*pool_, counters_)
                   .add_endpoint({identity, std::move(paths), config.join_timeout,
                                  config.unexpected_limit, device(), config.role, config.liveness});
  // Neighbours ring the doorbell for a mapped lock, even if their frames go through a dataplane.
  if (mesh_) endpoint_->peers.transport().add_wire(endpoint_->peers, {.mesh = mesh_.get()});
} catch (...) {
  publish_and_rethrow(exchange);
}

Runtime::Runtime(Isolated /*tag*/, drivers::Wires none) : rejoin_state_(nullptr) {
  Config config;
  config.pool_frames = 0;
  open_network(config, none, {});
  const transport::Identity identity({}, 0, 0, {});
  endpoint_ = &engine_.emplace(*pool_, counters_).add_endpoint({identity, {{&*loopback_}}, {}, 0});
}

// Peers and the dataplane must stop reading zero-copy buffers before the engine frees them.
Runtime::~Runtime() {
  if (mesh_) mesh_->leave();
  if (relay_) relay_->hang_up();
}

void Runtime::open_network(const Config& config, drivers::Wires& wires,
                           const std::string& path_prefix) {
  loopback_.reset();
  network_.reset();
  pool_.emplace(LocalNetwork::pool_sizes(config, wires));
  network_.emplace(config, wires, path_prefix, *pool_, counters_);
  loopback_.emplace(*pool_);
}

Runtime::Addresses Runtime::exchange_addresses(const Config& config, const std::string& shm_address,
                                               const DaemonLink* link,
                                               AddressExchange& exchange) const {
  const WireAddress own = link != nullptr ? link->address : network_->address();
  return Addresses(exchange.exchange(
      fmt::format("{}:{};{};{}\t{}", drivers::shm::this_host(), ::geteuid(), shm_address,
                  own.to_string(), rejoin_state_ != nullptr ? rejoin_state_->payload : ""),
      Clock::now() + config.join_timeout));
}

// The round in which the ranks tell each other the outcome is also what keeps each of them
// answering until the last has finished.
void Runtime::check_addresses(const Config& config, std::span<const WireAddress> ranks,
                              DaemonLink* link, AddressExchange& exchange) {
  for (Rank rank = 0; rank < config.size; ++rank) {
    if (ranks[rank].job == ranks[config.rank].job) continue;
    throw Error(
        Errc::wrong_key,
        fmt::format("rank {} has another key; give all ranks the same ORIEL_KEY_FILE", rank));
  }
  exchange.begin_round(Clock::now() + config.join_timeout);
  const ChoiceBarrier barrier = [&](const std::string& failure) {
    const auto failures = exchange.exchange(failure, Clock::now() + config.join_timeout);
    if (!failure.empty()) throw Error(Errc::peer_unreachable, failure);
    for (Rank rank = 0; rank < config.size; ++rank) {
      if (failures[rank].empty()) continue;
      throw Error(Errc::peer_unreachable,
                  fmt::format("rank {} could not join the job: {}", rank, failures[rank]));
    }
  };
  link != nullptr ? link->check_addresses(ranks, barrier)
                  : network_->check_addresses(config, ranks, barrier);
}

// With a dataplane, a rank's path to itself goes through it too, since it holds the windows' locks.
Runtime::Paths Runtime::join_job(const Config& config, drivers::Wires& wires, DaemonLink* link,
                                 AddressExchange& exchange) {
  const transport::SharedKey key(config.secret(), transport::SharedKey::Domain::shm);
  const std::optional<drivers::shm::MeshOptions> shared = wires.shared;
  std::optional<drivers::shm::ShmBootstrap> bootstrap;
  const std::string shm_address = shared ? bootstrap.emplace(key, config.rank).address() : "";
  Addresses addresses = exchange_addresses(config, shm_address, link, exchange);
  if (addresses.need_udp()) {
    exchange.begin_round(Clock::now() + config.join_timeout);
    if (link != nullptr) {
      link->add_udp();
    } else if (!wires.deferred_udp.empty()) {
      wires.add_udp();
      open_network(config, wires, exchange.path_prefix());
    }
    addresses = exchange_addresses(config, shm_address, link, exchange);
  }
  if (needs_address_checks(addresses.wires))
    check_addresses(config, addresses.wires, link, exchange);

  const WireAddress own = addresses.wires[config.rank];
  Time deadline = Clock::now() + config.join_timeout;
  if (rejoin_state_ != nullptr) {
    rejoin_state_->peer_payloads = std::move(addresses.payloads);
    deadline = Clock::now() + rejoin_state_->handshake_timeout;
  }
  host_place_ = place_among(addresses.machines, config.rank);
  hosts_ = lowest_ranks_in(addresses.domains);
  if (bootstrap && shared) {
    addresses.leave_other_users_out_of_mesh(config.rank);
    mesh_ = std::make_unique<drivers::shm::Mesh>(*bootstrap, addresses.shared, *shared, deadline);
    has_rings_ = static_cast<int>(mesh_->size()) == config.size ||
                 !has_one_dataplane(*mesh_, addresses.wires);
  }

  Paths paths(config.size);
  for (Rank rank = 0; rank < config.size; ++rank) {
    if (const auto slot = has_rings_ ? mesh_->slot_of(rank) : std::nullopt) {
      paths[rank] = {.route = *slot, .mesh = mesh_.get()};
      if (link != nullptr) addresses.wires[rank] = {};
    } else if (rank == config.rank) {
      if (link == nullptr) paths[rank] = {&*loopback_};
    } else if (!own.reaches(addresses.wires[rank])) {
      throw unreachable(rank, mesh_ && !addresses.shared[rank].empty(), wire_name_);
    }
  }
  link != nullptr ? attach(*link, addresses.wires, paths)
                  : network_->resolve_paths(addresses.wires, paths, deadline);
  return paths;
}

void Runtime::attach(DaemonLink& link, std::span<const WireAddress> ranks, Paths& paths) {
  relay_ = std::make_unique<transport::Relay>(std::move(link).finish(ranks));
  for (transport::Path& path : paths) {
    if (!path.exists()) path.relay = relay_.get();
  }
}

bool Runtime::is_shared_memory_only() const noexcept {
  if (mesh_) return static_cast<int>(mesh_->size()) == endpoint_->peers.size();
  return rejoin_state_ == nullptr && (relay_ || network_->is_shared_memory());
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
  report.add(transport::port_row(wire_name_, counters_, *pool_));
  transport::describe_peers(endpoint_->peers, report);
  endpoint_->target_side.describe(report);
}

}  // namespace oriel::dataplane
