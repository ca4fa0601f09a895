// The memif wire: one DPDK port to each other rank on this host.
//
// When a memif port's control socket closes, DPDK's interrupt thread unmaps the rings at once, even
// under a thread that is polling them: one rank's exit would crash the other. So a port's control
// socket never leaves its process. Each rank relays the set-up messages between its own port and
// the other rank, and then keeps the port's end open until the port is closed.
#include <unistd.h>

#include <optional>
#include <random>

#include "drivers/dpdk/ethdev_driver.hpp"
#include "drivers/dpdk/wire_factories.hpp"
#include "drivers/local_socket.hpp"

namespace oriel::drivers::dpdk {
namespace {

using base::Descriptor;
using namespace std::chrono_literals;

constexpr int most_ranks = RTE_MAX_ETHPORTS + 1;
constexpr unsigned log2_ring_size = 7;
constexpr std::size_t memif_window = 96;  // leaves room in the ring for acknowledgements
constexpr std::string_view link_is_up = "up";

// The links are point to point, so link-local addresses made from the ranks serve.
inet::UdpAddress address_of(Rank rank) {
  return {.ip = rte_cpu_to_be_32(RTE_IPV4(169, 254, 1, 1) + rank), .port = RTE_BE16(49152)};
}

// The client's port is the last to come up, and resets the rings as it does. It then says so.
void relay(const Port& port, const Descriptor& own_port, const Descriptor& peer, bool is_client,
           Time deadline) {
  while (Clock::now() < deadline) {
    if (is_client && port.link_up()) return send_local(peer, {std::string(link_is_up)});
    if (await_readable(own_port, Clock::now() + 20us)) send_local(peer, receive_local(own_port));
    if (await_readable(peer, Clock::now() + 20us)) {
      const LocalMessage message = receive_local(peer);
      if (message.bytes == link_is_up) return;
      send_local(own_port, message);
    }
  }
  throw Error(Errc::peer_unreachable,
              "a memif link did not come up in time; raise ORIEL_JOIN_TIMEOUT_MS");
}

class MemifWire final : public Wire {
 public:
  MemifWire(std::size_t mtu, std::string_view capture) : mtu_(mtu), capture_(capture) {}

  [[nodiscard]] pools::PoolSizes pool_sizes(std::size_t frames) const override {
    return {frames, buffer_size()};
  }

  Driver& open(pools::FragmentPool& pool, Counters& counters, const JobInfo& job) override {
    pool_ = &pool;
    job_ = job;
    if (job.size > 1) listener_ = listen_at(socket_of(job.rank));
    return driver_.emplace(EthdevConfig{address_of(job.rank), mtu_, memif_window, true}, pool,
                           counters);
  }

  [[nodiscard]] std::string address() const override { return fmt::format("memif {}", mtu_); }

  std::vector<Route> connect(std::span<const std::string> addresses, Time deadline) override {
    for (std::size_t rank = 0; rank < addresses.size(); ++rank) {
      if (addresses[rank].empty() || addresses[rank] == address()) continue;
      throw Error(Errc::bad_option, fmt::format("rank {} is on the wire '{}', not '{}'; give all "
                                                "ranks one wire",
                                                rank, addresses[rank], address()));
    }
    std::vector<Route> routes(addresses.size());
    for (Rank rank = 0; rank < job_.rank; ++rank) {
      if (addresses[rank].empty()) continue;
      Descriptor peer = connect_to(socket_of(rank));
      send_local(peer, {std::to_string(job_.rank)});
      routes[rank] = link(rank, std::move(peer), deadline);
    }
    for (Rank arrived = job_.rank + 1; arrived < job_.size; ++arrived) {
      if (addresses[arrived].empty()) continue;
      Descriptor peer = accept_from(listener_, deadline);
      const Rank rank = parse_number("a memif peer's rank", receive_local(peer).bytes,
                                     job_.rank + 1, job_.size - 1);
      routes[rank] = link(rank, std::move(peer), deadline);
    }
    listener_ = Descriptor();
    return routes;
  }

 private:
  // A whole frame fits in one buffer: DPDK 22.11 can corrupt a frame that spans two.
  [[nodiscard]] std::size_t buffer_size() const {
    return std::max<std::size_t>(RTE_ALIGN_CEIL(mtu_ + RTE_ETHER_HDR_LEN, 64), 2048);
  }

  [[nodiscard]] std::string socket_of(Rank rank) const {
    return fmt::format("{}.memif{}", job_.path_prefix, rank);
  }

  Route link(Rank rank, Descriptor peer, Time deadline) {
    const bool is_client = rank < job_.rank;
    std::random_device random;
    const std::string name = fmt::format("oriel-{}-{:08x}{:08x}", ::getpid(), random(), random());
    const Descriptor listener = is_client ? listen_at("@" + name) : Descriptor();
    auto port = std::make_unique<Port>(
        "net_memif",
        fmt::format("role={},socket={},bsize={},rsize={}", is_client ? "client" : "server", name,
                    buffer_size(), log2_ring_size),
        ReceivePools{pool_->receive_pool()});
    port->capture(capture_);
    control_ends_.push_back(is_client ? accept_from(listener, deadline) : connect_to("@" + name));
    relay(*port, control_ends_.back(), peer, is_client, deadline);
    return driver_->add_route(driver_->add_port(std::move(port)), address_of(rank),
                              std::move(peer));
  }

  std::size_t mtu_;
  std::string capture_;
  pools::FragmentPool* pool_ = nullptr;
  JobInfo job_;
  Descriptor listener_;
  std::vector<Descriptor> control_ends_;  // closed after the ports
  std::optional<EthdevDriver> driver_;
};

}  // namespace

std::unique_ptr<Wire> make_memif_wire(const Settings& settings, int job_size) {
  if (job_size > most_ranks) {
    throw Error(Errc::bad_option,
                fmt::format("memif joins at most {} ranks, since DPDK has {} ports, and this job "
                            "has {}; start fewer",
                            most_ranks, RTE_MAX_ETHPORTS, job_size));
  }
  return std::make_unique<MemifWire>(
      settings.number<std::size_t>("mtu", 4082, inet::least_mtu, 9000),
      settings.text("capture", ""));
}

}  // namespace oriel::drivers::dpdk
