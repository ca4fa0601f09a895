#include "dataplane/engine/runtime.hpp"

#include <algorithm>

#include "base/call_system.hpp"
#include "drivers/settings.hpp"
#include "transport/telemetry_rows.hpp"

namespace oriel::dataplane {
namespace {

/// By rank. Its line in the roster has them all.
struct Addresses {
  explicit Addresses(const std::vector<std::string>& lines) {
    for (const std::string& line : lines) {
      const auto [addresses, greeting] = drivers::split(line, '\t');
      const auto [machine, ways] = drivers::split(addresses, ';');
      const auto [by_memory, by_wire] = drivers::split(ways, ';');
      greetings.emplace_back(greeting);
      machines.emplace_back(machine);
      shared.emplace_back(by_memory);
      wires.push_back(WireAddress::parse(by_wire));
    }
  }

  std::vector<std::string> machines;
  std::vector<std::string> shared;
  std::vector<WireAddress> wires;
  std::vector<std::string> greetings;
};

// For a `catch` block. Tells the other ranks why this one cannot join, and throws that.
[[noreturn]] void excuse_and_rethrow(const AddressExchange& roster) {
  try {
    base::rethrow_as_error();
  } catch (const Error& error) {
    const base::ReserveScope scope(base::UseReserve::always);
    roster.excuse(error);
    throw;
  }
}

// A gather has no timeout, so the others must hear of a failure.
drivers::Wires wires_for(const Config& config) try {
  if (config.has_local_address() || !config.dataplane.empty()) return {};
  const int ranks = config.role == transport::Role::rank ? config.size : 1;
  return drivers::Wires::choose(config.wire, ranks, config.faults.any());
} catch (...) {
  if (config.gather) excuse_and_rethrow(AddressExchange(config));
  throw;
}

HostPlace place_among(const std::vector<std::string>& machines, Rank rank) {
  const auto count_until = [&](std::size_t end) {
    return static_cast<int>(std::ranges::count(std::span(machines).first(end), machines[rank]));
  };
  return {count_until(rank), count_until(machines.size())};
}

// Only then can the dataplane keep the locks of windows that other hosts reach too.
bool has_one_dataplane(const drivers::shm::Mesh& mesh, const Addresses& addresses) {
  const WireAddress& own = addresses.wires[mesh.rank_at(mesh.own_slot())];
  for (drivers::Slot slot = 0; slot < mesh.size(); ++slot) {
    if (!own.shares_dataplane(addresses.wires[mesh.rank_at(slot)])) return false;
  }
  return true;
}

Error out_of_reach(Rank rank, bool both_share_memory, const std::string& wire) {
  if (both_share_memory) {
    return {Errc::bad_option,
            fmt::format("rank {} is on another host or in another network namespace, where "
                        "shared memory does not reach; give all ranks a wire between hosts: "
                        "shm+verbs, shm+af_xdp:IFACE or shm+af_packet:IFACE",
                        rank)};
  }
  return {Errc::bad_option,
          fmt::format("rank {} is not on the wire '{}'; give all ranks one wire", rank, wire)};
}

}  // namespace

Runtime::Runtime(const Config& config) : Runtime(config, wires_for(config)) {}

Runtime::Runtime(const Config& config, drivers::Wires wires)
    : Runtime(config, wires, AddressExchange(config)) {}

Runtime::Runtime(const Config& config, drivers::Wires& wires, const AddressExchange& roster) try
    : rejoin_state_(config.rejoin_state),
      wire_name_(config.has_local_address() ? "shm" : config.wire),
      pool_(LocalNetwork::pool_sizes(config, wires)),
      wire_(config, wires, roster.meeting_place(), pool_, counters_) {
  std::unique_ptr<DaemonLink> link;
  if (!config.dataplane.empty()) {
    link = std::make_unique<DaemonLink>(config, roster);
    wire_name_ = link->wire();
    wires.shared = link->shared();
  }
  Paths paths = config.role == transport::Role::rank
                    ? join_job(config, wires.shared, link.get(), roster)
                    : join_service(config, link.get());
  const transport::Identity identity(config.secret(), config.rank, roster.meeting(),
                                     transport::Identity::random_nonce());
  endpoint_ =
      &engine_.add_endpoint({identity, std::move(paths), config.join_timeout,
                             config.unexpected_limit, device(), config.role, config.liveness});
} catch (...) {
  excuse_and_rethrow(roster);
}

Runtime::Runtime(Isolated /*tag*/) : Runtime(Isolated(), Config(), drivers::Wires()) {}

Runtime::Runtime(Isolated /*tag*/, const Config& config, drivers::Wires wires)
    : rejoin_state_(nullptr),
      pool_({.frames = 0, .for_ports = false}),
      wire_(config, wires, {}, pool_, counters_) {
  const transport::Identity identity(config.secret(), 0, 0, {});
  endpoint_ = &engine_.add_endpoint({identity, {{&loopback_}}, {}, 0});
}

// Before the engine frees what may still be on loan.
Runtime::~Runtime() {
  if (mesh_) mesh_->leave();
  if (relay_) relay_->hang_up();
}

// A rank's way to itself leads through its dataplane, which has the locks of its windows.
Runtime::Paths Runtime::join_job(const Config& config,
                                 std::optional<drivers::shm::MeshOptions> shared, DaemonLink* link,
                                 const AddressExchange& roster) {
  std::optional<drivers::shm::ShmBootstrap> bootstrap;
  if (shared) bootstrap.emplace(config.secret(), config.rank);
  const WireAddress own = link != nullptr ? link->address() : wire_.address();
  Time deadline = Clock::now() + config.join_timeout;
  Addresses addresses(
      roster.exchange(fmt::format("{};{};{}\t{}", drivers::shm::this_machine(),
                                  bootstrap ? bootstrap->address() : "", own.spell(),
                                  rejoin_state_ != nullptr ? rejoin_state_->payload : ""),
                      deadline));
  if (rejoin_state_ != nullptr) {
    rejoin_state_->peer_payloads = std::move(addresses.greetings);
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
      throw out_of_reach(rank, mesh_ && !addresses.shared[rank].empty(), wire_name_);
    }
  }
  link != nullptr ? attach(*link, addresses.wires, paths)
                  : wire_.reach(addresses.wires, paths, deadline);
  return paths;
}

Runtime::Paths Runtime::join_service(const Config& config, DaemonLink* link) {
  if (link == nullptr) return service_paths(config, wire_.reach_across(config), {&loopback_});
  Paths paths(config.size);
  attach(*link, {}, paths);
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
  return wire_.doorbell() != nullptr ? *wire_.doorbell() : doorbell_;
}

bool Runtime::rings_doorbell() const noexcept {
  if (mesh_) return static_cast<int>(mesh_->size()) == endpoint_->peers.size();
  return rejoin_state_ == nullptr && (relay_ || wire_.doorbell() != nullptr);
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
