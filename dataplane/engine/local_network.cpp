#include "dataplane/engine/local_network.hpp"

#include "base/error.hpp"
#include "dataplane/bootstrap/option.hpp"
#include "drivers/dpdk/port.hpp"
#include "drivers/udp/socket_wire.hpp"

namespace oriel::dataplane {
namespace {

using drivers::IpWire;
using drivers::shm::ShmServiceDriver;
using transport::Role;

IpWire& ip_wire_for(const Config& config, drivers::Wire* wire) {
  if (auto* ip = dynamic_cast<IpWire*>(wire)) return *ip;
  throw bad_option(
      "the wire '{}' does not reach the address '{}'; choose udp, af_xdp, af_packet or pci, or on "
      "one host a socket's path as the address",
      config.wire, config.address);
}

// A name may stand for addresses of other hosts, and of both families. Every wire reaches IPv4.
void listen_at_one(IpWire& wire, std::vector<drivers::inet::SocketAddress> addresses) {
  if (addresses.size() > 1) {
    const std::vector<drivers::inet::HostAddress> own = drivers::inet::host_addresses();
    std::ranges::stable_sort(addresses, {}, [&](const drivers::inet::SocketAddress& address) {
      const auto is_same = [&](const auto& one) { return one.ip.has_ip_of(address); };
      return std::pair(std::ranges::none_of(own, is_same), !address.is_v4());
    });
  }
  for (const drivers::inet::SocketAddress& address : addresses) {
    try {
      return wire.listen_at(address);
    } catch (const Error& error) {
      if (error.code() != Errc::bad_option || &address == &addresses.back()) throw;
    }
  }
}

// A rail that is down holds on to the frames in its transmit ring, so the pool needs that many
// more.
pools::PoolSizes sizes_for_rails(const drivers::Wires& wires, std::size_t frames) {
  const pools::PoolSizes second = wires.second_rail->pool_sizes(frames);
  pools::PoolSizes sizes = wires.datagrams->pool_sizes(frames);
  sizes.frame_capacity = std::max(sizes.frame_capacity, second.frame_capacity);
  sizes.held_by_ports += second.held_by_ports + std::size_t{2} * drivers::dpdk::Port::ring_size;
  if (!sizes.prepare_nic) return sizes;
  sizes.prepare_nic = [one = sizes.prepare_nic, other = second.prepare_nic](std::size_t bytes) {
    other(bytes);
    return one(bytes);
  };
  return sizes;
}

// A connection may have half of the pool in flight, and a long path needs thousands of frames. The
// pool of a PCI device is in hugepages, which the administrator has to reserve.
std::size_t default_pool_frames(const drivers::Wires& wires) {
  const auto* wire = dynamic_cast<const IpWire*>(wires.datagrams.get());
  return wire != nullptr && !wire->pool_sizes(0).prepare_nic ? 8192 : 2048;
}

}  // namespace

pools::PoolSizes LocalNetwork::pool_sizes(const Config& config, const drivers::Wires& wires) {
  const std::size_t frames = config.pool_frames.value_or(default_pool_frames(wires));
  if (config.has_local_address()) return {frames, ShmServiceDriver::largest_frame, 0, false};
  if (wires.second_rail) return sizes_for_rails(wires, frames);
  if (wires.datagrams) return wires.datagrams->pool_sizes(frames);
  if (wires.rdma) {
    return {frames, drivers::rdma::largest_frame, drivers::rdma::receive_depth, false};
  }
  return {.frames = frames, .for_ports = false};
}

LocalNetwork::LocalNetwork(const Config& config, drivers::Wires& wires,
                           const std::string& path_prefix, pools::FragmentPool& pool,
                           Counters& counters)
    : is_prompt_(config.liveness.is_prompt),
      can_add_udp_(!wires.deferred_udp.empty()),
      job_(job_of(config.secret())),
      key_(config.secret()),
      wire_(std::move(wires.datagrams)),
      second_wire_(std::move(wires.second_rail)) {
  if (second_wire_ && config.role != Role::rank) {
    throw bad_option("a server or a client has one address; give it one rail of '{}'", config.wire);
  }
  if (config.has_local_address()) {
    driver_ =
        config.role == Role::server
            ? &shm_service_.emplace(pool, counters, config.address, std::size_t(config.size - 1))
            : &shm_service_.emplace(pool, counters, config.address,
                                    Clock::now() + config.join_timeout);
  } else if (config.role != Role::rank && config.dataplane.empty()) {
    IpWire& wire = ip_wire_for(config, wire_.get());
    config.role == Role::server
        ? listen_at_one(wire, config.server_addresses)
        : wire.prepare_to_dial(drivers::inet::first_ipv4_or_any(config.server_addresses));
  } else if (wires.rdma) {
    device_ = drivers::verbs::open(
        *wires.rdma, pool,
        {config.rank, config.size, key_, config.join_timeout, config.liveness.timeout});
  }
  const drivers::JobInfo job{config.rank, config.size, path_prefix};
  if (wire_) driver_ = &wire_->open(pool, counters, job);
  if (second_wire_) second_driver_ = &second_wire_->open(pool, counters, job);
  for (drivers::Driver** driver : {&driver_, &second_driver_}) {
    if (*driver == nullptr || !config.faults.any()) continue;
    *driver = &faults_.emplace_back(**driver, pool, config.faults,
                                    config.rank + config.size * static_cast<int>(faults_.size()));
  }
}

WireAddress LocalNetwork::address() const {
  WireAddress own{.datagrams = wire_ ? wire_->address() : "",
                  .rdma = device_ ? device_->address() : "",
                  .second_rail = second_wire_ ? second_wire_->address() : "",
                  .responder = responder(),
                  .job = job_,
                  .can_add_udp = can_add_udp_};
  // With rails the user has chosen the addresses, and either may be down at the start.
  const auto* udp = dynamic_cast<const drivers::udp::SocketWire*>(wire_.get());
  if (udp != nullptr && !second_wire_) {
    own.host = drivers::shm::this_host();
    own.candidates = udp->candidates();
  }
  return own;
}

void LocalNetwork::check_addresses(const Config& config, std::span<const WireAddress> ranks,
                                   const ChoiceBarrier& barrier) {
  if (address().candidates.empty()) return barrier({});
  const transport::SharedKey key(config.secret(), transport::SharedKey::Domain::bootstrap);
  chosen_addresses_ = choose_addresses(driver_->descriptor(), config.rank, ranks, key,
                                       config.join_timeout, barrier);
}

transport::Responder LocalNetwork::responder() const noexcept {
  if (is_prompt_) return transport::Responder::engine;
  return wire_ && wire_->has_kernel() ? transport::Responder::host : transport::Responder::nothing;
}

// An RDMA device also gets the addresses of ranks that have another path, since windows use it for
// their hardware path.
void LocalNetwork::resolve_paths(std::span<const WireAddress> ranks,
                                 std::span<transport::Path> paths, Time deadline) {
  const WireAddress own = address();
  std::vector<std::string> addresses = std::move(chosen_addresses_);
  addresses.resize(ranks.size());
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    if (device_) {
      addresses[rank] = ranks[rank].rdma;
    } else if (paths[rank].exists() || ranks[rank].datagrams.empty()) {
      addresses[rank].clear();
    } else if (addresses[rank].empty()) {
      addresses[rank] = ranks[rank].datagrams_for(own);
    }
  }
  if (device_) device_->set_peer_addresses(addresses);
  const std::vector<drivers::Route> routes =
      wire_ ? wire_->connect(addresses, deadline) : std::vector<drivers::Route>(ranks.size());
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    if (paths[rank].exists() || addresses[rank].empty()) continue;
    paths[rank] = {.driver = driver_,
                   .route = routes[rank],
                   .device = device_.get(),
                   .responder = ranks[rank].responder_for(own)};
  }
  if (second_wire_) add_second_rails(ranks, paths, deadline);
}

void LocalNetwork::add_second_rails(std::span<const WireAddress> ranks,
                                    std::span<transport::Path> paths, Time deadline) {
  std::vector<std::string> addresses(ranks.size());
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    if (paths[rank].driver == driver_) addresses[rank] = ranks[rank].second_rail;
  }
  const std::vector<drivers::Route> routes = second_wire_->connect(addresses, deadline);
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    if (!addresses[rank].empty()) paths[rank].second_rail = {second_driver_, routes[rank]};
  }
}

transport::Path LocalNetwork::service_path(const Config& config) {
  if (shm_service_ || config.role == Role::server) return {driver_};
  return {driver_,
          ip_wire_for(config, wire_.get()).route_to_any("the server", config.server_addresses)};
}

std::shared_ptr<void> LocalNetwork::pin(MutableBytes memory) {
  if (!device_) return wire_ ? wire_->pin(memory) : nullptr;
  if (std::shared_ptr<void> kept = device_->cache().keep(memory)) return kept;
  throw Error(Errc::cannot_pin,
              fmt::format("registering {} bytes: {}", memory.size(), words_for(Errc::cannot_pin)));
}

}  // namespace oriel::dataplane
