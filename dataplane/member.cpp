#include "dataplane/member.hpp"

#include <algorithm>

#include "drivers/settings.hpp"
#include "pools/error.hpp"

namespace oriel::dataplane {
namespace {

pools::PoolSizes pool_sizes(const drivers::Wires& wires, std::size_t frames) {
  if (wires.datagrams) return wires.datagrams->pool_sizes(frames);
  if (wires.rdma)
    return {frames, drivers::rdma::largest_frame, drivers::rdma::receive_depth, false};
  return {.frames = frames, .for_ports = false};
}

HostPlace place_among(const std::vector<std::string>& machines, Rank rank) {
  const auto count_until = [&](std::size_t end) {
    return static_cast<int>(std::ranges::count(std::span(machines).first(end), machines[rank]));
  };
  return {count_until(rank), count_until(machines.size())};
}

}  // namespace

/// By rank. Its line in the roster has all four, and those of wires that it lacks are empty.
struct Member::Addresses {
  explicit Addresses(const std::vector<std::string>& lines) {
    for (const std::string& line : lines) {
      const auto [machine, wires] = drivers::split(line, ';');
      const auto [by_memory, others] = drivers::split(wires, ';');
      const auto [by_datagram, by_rdma] = drivers::split(others, ';');
      rdma.emplace_back(by_rdma);
      machines.emplace_back(machine);
      shared.emplace_back(by_memory);
      datagrams.emplace_back(by_datagram);
    }
  }

  std::vector<std::string> machines;
  std::vector<std::string> shared;
  std::vector<std::string> datagrams;
  std::vector<std::string> rdma;
};

Member::Member(const Config& config, drivers::Wires wires)
    : Member(config, wires, Roster(config.job_directory, config.rank, config.size)) {}

Member::Member(const Config& config, drivers::Wires& wires, const Roster& roster) try
    : pool_(pool_sizes(wires, config.pool_frames)), wire_(std::move(wires.datagrams)) {
  const Bytes key = std::as_bytes(std::span(config.key));
  std::optional<drivers::shm::Reception> reception;
  if (wires.shared) reception.emplace(key, config.rank);
  drivers::Driver* driver = nullptr;
  if (wire_) {
    driver = &wire_->open(pool_, counters_, {config.rank, config.size, roster.meeting_place()});
    if (config.faults.any()) driver = &faults_.emplace(*driver, pool_, config.faults, config.rank);
  }
  if (wires.rdma) {
    device_ = drivers::verbs::open(*wires.rdma, pool_,
                                   {config.rank, config.size, key, config.join_timeout});
  }

  const Time deadline = Clock::now() + config.join_timeout;
  Addresses addresses(
      roster.exchange(fmt::format("{};{};{};{}", drivers::shm::this_machine(),
                                  reception ? reception->address() : "",
                                  wire_ ? wire_->address() : "", device_ ? device_->address() : ""),
                      deadline));
  if (device_) device_->meet(addresses.rdma);
  host_place_ = place_among(addresses.machines, config.rank);
  if (reception && wires.shared) {
    mesh_ =
        std::make_unique<drivers::shm::Mesh>(*reception, addresses.shared, *wires.shared, deadline);
    rings_doorbell_ = static_cast<int>(mesh_->size()) == config.size;
  }

  const transport::Identity identity(key, config.rank, roster.meeting(),
                                     transport::Identity::random_nonce());
  endpoint_ = &engine_.add_endpoint({identity, find_paths(config, driver, addresses, deadline),
                                     config.join_timeout, config.unexpected_limit, device_.get()});
} catch (const Error& error) {
  roster.excuse(error);
}

std::shared_ptr<void> Member::pin(MutableBytes memory) {
  if (!device_) return wire_ ? wire_->pin(memory) : nullptr;
  if (std::shared_ptr<void> kept = device_->cache().keep(memory)) return kept;
  throw Error(Errc::cannot_pin,
              fmt::format("registering {} bytes: {}", memory.size(), words_for(Errc::cannot_pin)));
}

// Before the engine frees what may still be on loan.
Member::~Member() {
  if (mesh_) mesh_->leave();
}

std::vector<transport::Path> Member::find_paths(const Config& config, drivers::Driver* driver,
                                                Addresses& addresses, Time deadline) {
  std::vector<transport::Path> paths(config.size);
  for (Rank rank = 0; rank < config.size; ++rank) {
    if (const auto slot = mesh_ ? mesh_->slot_of(rank) : std::nullopt) {
      paths[rank] = {.route = *slot, .mesh = mesh_.get()};
      addresses.datagrams[rank].clear();
    } else if (rank == config.rank) {
      paths[rank] = {&loopback_};
    } else if (wire_ && !addresses.datagrams[rank].empty()) {
      paths[rank] = {driver};
    } else if (device_ && !addresses.rdma[rank].empty()) {
      paths[rank] = {.device = device_.get()};
    } else if (mesh_ && !addresses.shared[rank].empty()) {
      throw Error(Errc::bad_option,
                  fmt::format("rank {} is on another host or in another network namespace, where "
                              "shared memory does not reach; give all ranks a wire between hosts: "
                              "shm+verbs, shm+af_xdp:IFACE or shm+af_packet:IFACE",
                              rank));
    } else {
      throw Error(Errc::bad_option,
                  fmt::format("rank {} is not on the wire '{}'; give all ranks one wire", rank,
                              config.wire));
    }
  }
  if (!wire_) return paths;
  const std::vector<drivers::Route> routes = wire_->connect(addresses.datagrams, deadline);
  for (Rank rank = 0; rank < config.size; ++rank) {
    if (paths[rank].driver == driver) paths[rank].route = routes[rank];
  }
  return paths;
}

}  // namespace oriel::dataplane
