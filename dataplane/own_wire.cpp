#include "dataplane/own_wire.hpp"

#include "drivers/dpdk/udp_address.hpp"
#include "drivers/dpdk/udp_wire.hpp"
#include "pools/error.hpp"

namespace oriel::dataplane {
namespace {

using drivers::dpdk::UdpWire;
using drivers::shm::Lobby;
using transport::Role;

UdpWire& udp_wire_for(const Config& config, drivers::Wire* wire) {
  if (auto* udp = dynamic_cast<UdpWire*>(wire)) return *udp;
  throw Error(Errc::bad_option,
              fmt::format("the wire '{}' does not reach the address '{}'; choose af_xdp, af_packet "
                          "or pci, or on one host a socket's path as the address",
                          config.wire, config.address));
}

}  // namespace

pools::PoolSizes OwnWire::pool_sizes(const Config& config, const drivers::Wires& wires) {
  const std::size_t frames = config.pool_frames;
  if (config.has_local_address()) return {frames, Lobby::largest_frame, 0, false};
  if (wires.datagrams) return wires.datagrams->pool_sizes(frames);
  if (wires.rdma) {
    return {frames, drivers::rdma::largest_frame, drivers::rdma::receive_depth, false};
  }
  return {.frames = frames, .for_ports = false};
}

OwnWire::OwnWire(const Config& config, drivers::Wires& wires, const std::string& meeting_place,
                 pools::FragmentPool& pool, Counters& counters)
    : wire_(std::move(wires.datagrams)) {
  if (config.has_local_address()) {
    driver_ =
        config.role == Role::server
            ? &lobby_.emplace(pool, counters, config.address, std::size_t(config.size - 1))
            : &lobby_.emplace(pool, counters, config.address, Clock::now() + config.join_timeout);
  } else if (config.role != Role::rank && config.dataplane.empty()) {
    UdpWire& udp = udp_wire_for(config, wire_.get());
    if (config.role == Role::server) udp.listen_at(drivers::dpdk::server_at(config.address));
  } else if (wires.rdma) {
    device_ = drivers::verbs::open(
        *wires.rdma, pool, {config.rank, config.size, config.secret(), config.join_timeout});
  }
  if (wire_) driver_ = &wire_->open(pool, counters, {config.rank, config.size, meeting_place});
  if (driver_ != nullptr && config.faults.any()) {
    driver_ = &faults_.emplace(*driver_, pool, config.faults, config.rank);
  }
}

WireAddress OwnWire::address() const {
  return {wire_ ? wire_->address() : "", device_ ? device_->address() : ""};
}

// A device meets the ranks that have another path too, for the hardware path of windows.
void OwnWire::reach(std::span<const WireAddress> ranks, std::span<transport::Path> paths,
                    Time deadline) {
  std::vector<std::string> addresses;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    addresses.push_back(device_                ? ranks[rank].rdma
                        : paths[rank].exists() ? ""
                                               : ranks[rank].datagrams);
  }
  if (device_) device_->meet(addresses);
  const std::vector<drivers::Route> routes =
      wire_ ? wire_->connect(addresses, deadline) : std::vector<drivers::Route>(ranks.size());
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    if (paths[rank].exists() || addresses[rank].empty()) continue;
    paths[rank] = {.driver = driver_, .route = routes[rank], .device = device_.get()};
  }
}

transport::Path OwnWire::reach_across(const Config& config) {
  if (lobby_ || config.role == Role::server) return {driver_};
  return {driver_, udp_wire_for(config, wire_.get())
                       .route_to("the server", drivers::dpdk::server_at(config.address))};
}

std::shared_ptr<void> OwnWire::pin(MutableBytes memory) {
  if (!device_) return wire_ ? wire_->pin(memory) : nullptr;
  if (std::shared_ptr<void> kept = device_->cache().keep(memory)) return kept;
  throw Error(Errc::cannot_pin,
              fmt::format("registering {} bytes: {}", memory.size(), words_for(Errc::cannot_pin)));
}

std::vector<transport::Path> service_paths(const Config& config, transport::Path across,
                                           transport::Path to_itself) {
  std::vector paths(config.size, across);
  paths[config.rank] = to_itself;
  return paths;
}

}  // namespace oriel::dataplane
