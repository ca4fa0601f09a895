#include "drivers/verbs/port.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "drivers/fork.hpp"

namespace oriel::drivers::verbs {
namespace {

/// Why each port that was tried is unusable.
struct Problems {
  std::vector<std::string> lines;
  Errc cause = Errc::wire_unavailable;
};

// On Ethernet the first GIDs are link-local, and RoCE v1 does not cross a router.
int preference_for(const ibv_gid_entry& entry) {
  if (entry.gid_type == IBV_GID_TYPE_IB) return 0;
  in6_addr address{};
  std::memcpy(&address, entry.gid.raw, sizeof address);
  const bool is_v4 = IN6_IS_ADDR_V4MAPPED(&address);
  const bool is_link_local = is_v4 ? address.s6_addr[12] == 169 && address.s6_addr[13] == 254
                                   : IN6_IS_ADDR_LINKLOCAL(&address);
  return (is_link_local ? 0 : 4) + (entry.gid_type == IBV_GID_TYPE_ROCE_V2 ? 2 : 0) +
         (is_v4 ? 1 : 0);
}

bool choose_gid(Port& port, const Options& options) {
  std::optional<ibv_gid_entry> best;
  // An address handle holds its GID's index in one byte.
  for (unsigned index = 0; index < std::min<unsigned>(port.attributes.gid_tbl_len, 256); ++index) {
    ibv_gid_entry entry{};
    if (options.gid.value_or(index) != index ||
        ibv_query_gid_ex(port.context.get(), port.number, index, &entry, 0) != 0 ||
        (options.ip && std::memcmp(entry.gid.raw, &*options.ip, sizeof(in6_addr)) != 0)) {
      continue;
    }
    if (!best || preference_for(entry) > preference_for(*best)) best = entry;
  }
  if (best) port.gid = *best;
  return best.has_value();
}

// Two limited members of a partition cannot reach each other.
std::uint16_t first_full_partition(const Port& port) {
  constexpr std::uint16_t full_member = 0x8000;
  for (std::uint16_t index = 0; index < port.attributes.pkey_tbl_len; ++index) {
    __be16 key = 0;
    if (ibv_query_pkey(port.context.get(), port.number, index, &key) == 0 &&
        ntohs(key) > full_member) {
      return index;
    }
  }
  return 0;
}

bool choose_port(Port& port, const Options& options, Problems& problems) {
  if (options.port > port.limits.phys_port_cnt) {
    problems.lines.push_back(fmt::format("{} has no port {}", port.name, *options.port));
  }
  for (unsigned number = 1; number <= port.limits.phys_port_cnt; ++number) {
    if (options.port.value_or(number) != number) continue;
    port.number = static_cast<std::uint8_t>(number);
    if (ibv_query_port(port.context.get(), port.number, &port.attributes) != 0 ||
        port.attributes.state != IBV_PORT_ACTIVE) {
      problems.lines.push_back(fmt::format(
          "port {} of {} is down: bring its interface up, and check its cable and subnet manager",
          number, port.name));
    } else if (!choose_gid(port, options)) {
      problems.lines.push_back(
          fmt::format("port {} of {} has no such GID or address", number, port.name));
    } else {
      port.partition = options.partition ? *options.partition : first_full_partition(port);
      return true;
    }
  }
  return false;
}

std::optional<Port> try_device(ibv_device* device, const Options& options, Problems& problems) {
  Port port{nullptr, ibv_get_device_name(device)};
  int open_error = 0;
  port.files = close_devices_on_fork([&] {
    port.context = Handle<ibv_context>(ibv_open_device(device));
    open_error = errno;
  });
  errno = open_error;
  if (!port.context || ibv_query_device(port.context.get(), &port.limits) != 0) {
    if (errno == EACCES || errno == EPERM) problems.cause = Errc::permission_denied;
    problems.lines.push_back(fmt::format("{} cannot be opened through /dev/infiniband: {}",
                                         port.name, std::generic_category().message(errno)));
  } else if (device->transport_type != IBV_TRANSPORT_IB || port.limits.max_srq == 0 ||
             port.limits.max_qp_wr < static_cast<int>(rdma::send_queue_depth)) {
    problems.lines.push_back(fmt::format(
        "{} is not an InfiniBand or RoCE device with a shared receive queue and send queues of {}",
        port.name, rdma::send_queue_depth));
  } else if (choose_port(port, options, problems)) {
    return port;
  }
  return std::nullopt;
}

}  // namespace

Port Port::choose(const Options& options) {
  // `ibv_fork_init` hides pinned pages from a child, so it is only for kernels that do not copy
  // them at a fork.
  if (ibv_is_fork_initialized() == IBV_FORK_DISABLED) ibv_fork_init();
  int count = 0;
  const Handle<ibv_device*> list(ibv_get_device_list(&count));
  std::vector<ibv_device*> devices(list.get(), list.get() + (list ? count : 0));
  std::ranges::sort(devices, {}, [](ibv_device* device) {
    return std::string_view(ibv_get_device_name(device));
  });

  Problems problems;
  std::vector<std::string_view> names;
  for (ibv_device* device : devices) {
    names.emplace_back(ibv_get_device_name(device));
    if (!options.device.empty() && options.device != names.back()) continue;
    if (std::optional<Port> port = try_device(device, options, problems)) return std::move(*port);
  }
  if (devices.empty()) {
    problems.lines.emplace_back("this host has no RDMA device, or no provider for it");
  } else if (problems.lines.empty()) {
    problems.lines.push_back(fmt::format("there is no RDMA device '{}', only {}", options.device,
                                         fmt::join(names, ", ")));
  }
  throw Error(problems.cause, fmt::format("the verbs wire cannot open: {}; see 'oriel doctor'",
                                          fmt::join(problems.lines, "; ")));
}

bool Port::is_active() const noexcept {
  ibv_port_attr now{};
  return ibv_query_port(context.get(), number, &now) == 0 && now.state == IBV_PORT_ACTIVE;
}

}  // namespace oriel::drivers::verbs
