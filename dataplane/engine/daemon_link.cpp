#include "dataplane/engine/daemon_link.hpp"

#include <fmt/core.h>

#include <limits>

#include "drivers/public_socket.hpp"
#include "drivers/settings.hpp"

namespace oriel::dataplane {

DaemonLink::DaemonLink(const Config& config, const AddressExchange& exchange)
    : timeout_(config.join_timeout),
      socket_(drivers::dial(config.dataplane, "a dataplane", Errc::wire_unavailable)),
      control_(socket_, fmt::format("the dataplane at '{}'", config.dataplane),
               Clock::now() + timeout_) {
  using std::to_string;
  constexpr std::chrono::milliseconds unit(1);
  control_.send(
      {attach_version, to_string(static_cast<int>(config.role)), to_string(config.rank),
       to_string(config.size), to_string(exchange.generation()), to_string(timeout_ / unit),
       config.liveness.host_timeout != Duration() ? std::string(host_timeout_field)
                                                  : to_string(config.liveness.timeout / unit),
       config.fault_list, format_addresses(config.server_addresses), exchange.path_prefix(),
       config.key});
  const std::vector<std::string> reply = control_.receive_reply(4).fields;
  wire = reply[0];
  address = WireAddress::parse(reply[1]);
  arena_size_ = drivers::parse_number<std::size_t>("the dataplane's quota", reply[2], 0,
                                                   std::numeric_limits<std::size_t>::max());
  if (!reply[3].empty()) shared = drivers::shm::MeshOptions::for_cma(reply[3]);
}

void DaemonLink::add_udp() {
  if (!address.can_add_udp) return;
  control_.deadline = Clock::now() + timeout_;
  control_.send({add_udp_request});
  address = WireAddress::parse(control_.receive_reply(1).fields[0]);
}

void DaemonLink::check_addresses(std::span<const WireAddress> ranks, const ChoiceBarrier& barrier) {
  if (address.candidates.empty()) return barrier({});
  control_.deadline = Clock::now() + timeout_;
  control_.send({check_request});
  for (const WireAddress& rank : ranks) control_.send({rank.to_string()});
  barrier(control_.receive_reply(1).fields[0]);
  control_.deadline = Clock::now() + timeout_;
  control_.send({"done"});
}

transport::Relay::Resources DaemonLink::finish(std::span<const WireAddress> ranks) && {
  control_.deadline = Clock::now() + timeout_;
  auto arena = std::make_shared<pools::Arena>(arena_size_);
  control_.send({std::to_string(arena->segment() ? arena->size() : 0)}, arena->segment());
  for (const WireAddress& rank : ranks) control_.send({rank.to_string()});
  pools::Mapping segment =
      pools::Mapping::shared(control_.receive_reply(0).descriptor, sizeof(transport::RelaySegment));
  base::Descriptor wakeup = control_.receive_reply(0).descriptor;
  if (segment.bytes().empty() || !wakeup) {
    throw Error(Errc::out_of_memory, "cannot map the dataplane's rings; check ulimit -n and -v");
  }
  return {std::move(socket_), std::move(wakeup), std::move(segment), std::move(arena), timeout_};
}

}  // namespace oriel::dataplane
