#include "drivers/xdp/filter.hpp"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <xdp/libxdp.h>

#include <array>
#include <oriel/error.hpp>

#include "base/file_size_limit.hpp"
#include "base/scope_exit.hpp"
#include "drivers/fork.hpp"

// filter.bpf.c, compiled.
extern "C" const unsigned char oriel_xdp_program[];  // NOLINT(*-avoid-c-arrays)
extern "C" const unsigned oriel_xdp_program_size;

namespace oriel::drivers::dpdk {
namespace {

using base::Descriptor;

// libxdp and libbpf, which DPDK's driver calls too, write to stderr unless told otherwise.
auto silence_libraries() {
  return base::ScopeExit{[xdp = libxdp_set_print(nullptr), bpf = libbpf_set_print(nullptr)] {
    libxdp_set_print(xdp);
    libbpf_set_print(bpf);
  }};
}

void require(bool is_done, const inet::Interface& interface, std::string_view step) {
  if (is_done) return;
  throw Error(Errc::wire_unavailable,
              fmt::format("cannot {} the XDP filter on '{}': {}. ", step, interface.name,
                          std::generic_category().message(errno)));
}

std::uint32_t program_on(const inet::Interface& interface) {
  std::uint32_t id = 0;
  require(bpf_xdp_query_id(interface.index, 0, &id) == 0, interface, "look for");
  return id;
}

// Whether the attached program can safely be replaced. This rank has the claim, so Oriel's filter
// is there only if a rank died in `start`. libxdp's default program is left by any user that does
// not close its socket, and serves only AF_XDP sockets. With a single queue, `start` fails if that
// user is still alive.
bool is_leftover(const Descriptor& program, const inet::Interface& interface) {
  bpf_prog_info about{};
  std::uint32_t size = sizeof about;
  bpf_obj_get_info_by_fd(program.get(), &about, &size);
  const std::string_view name(&about.name[0]);
  return name == "oriel_filter" || (name == "xsk_def_prog" && interface.queues == 1);
}

Descriptor port_table_of(const Descriptor& program) {
  std::array<std::uint32_t, 2> ids{};
  bpf_prog_info about{};
  about.nr_map_ids = ids.size();
  about.map_ids = reinterpret_cast<std::uintptr_t>(ids.data());
  std::uint32_t size = sizeof about;
  bpf_obj_get_info_by_fd(program.get(), &about, &size);
  for (const std::uint32_t id : ids) {
    Descriptor map(bpf_map_get_fd_by_id(id));
    bpf_map_info map_info{};
    size = sizeof map_info;
    bpf_obj_get_info_by_fd(map.get(), &map_info, &size);
    if (map_info.type == BPF_MAP_TYPE_HASH) return map;
  }
  return Descriptor();
}

}  // namespace

// When DPDK fails to start a port, it detaches whatever program the interface has, so a second rank
// must be stopped before it tries. The claim is an abstract socket name, which is private to the
// network namespace and is released when the process ends.
XdpFilter::XdpFilter(const inet::Interface& interface)
    : interface_(interface),
      claim_(close_on_fork([] { return ::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0); })) {
  sockaddr_un name{AF_UNIX, {}};
  fmt::format_to(&name.sun_path[1], "oriel-xdp-{}", interface.index);
  if (::bind(claim_.get(), reinterpret_cast<sockaddr*>(&name), sizeof name) != 0) {
    require(errno == EADDRINUSE, interface, "claim");
    throw Error(Errc::wire_unavailable,
                fmt::format("another rank has af_xdp:{0}, which serves one. Let 'oriel dataplane "
                            "--wire af_xdp:{0}' share it among them, or use shm+af_packet:{0}",
                            interface.name));
  }
  const auto restore = silence_libraries();
  const std::uint32_t present = program_on(interface);
  if (present == 0) return;
  leftover_ = Descriptor(bpf_prog_get_fd_by_id(present));
  if (is_leftover(leftover_, interface)) return;
  throw Error(Errc::wire_unavailable,
              fmt::format("'{0}' has another XDP program; use af_packet:{0}, or remove it with 'ip "
                          "link set dev {0} xdp off'",
                          interface.name));
}

// DPDK 22.11 insists on loading the program itself, from a file, and attaches it permanently. So it
// is then reattached through a BPF link, which ends with the process. Until then its table of ports
// is empty, and it passes every frame to the kernel.
std::unique_ptr<Port> XdpFilter::start(const std::string& arguments, const ReceivePools& pools) {
  const auto restore = silence_libraries();
  const base::FileSizeSignalGuard guard;
  const Descriptor file(::memfd_create("oriel-xdp", MFD_CLOEXEC));
  require(::write(file.get(), &oriel_xdp_program[0], oriel_xdp_program_size) ==
              static_cast<ssize_t>(oriel_xdp_program_size),
          interface_, "write");
  std::unique_ptr<Port> port;
  try {
    if (leftover_) bpf_xdp_detach(interface_.index, 0, nullptr);
    sockets_ = close_devices_on_fork([&] {
      port = std::make_unique<Port>(
          "net_af_xdp", fmt::format("{},xdp_prog=/proc/self/fd/{}", arguments, file.get()), pools);
    });
  } catch (const Error&) {
    // The queue may be busy because its user is alive after all.
    if (leftover_) bpf_xdp_attach(interface_.index, leftover_.get(), 0, nullptr);
    throw;
  }
  leftover_ = Descriptor();

  const Descriptor program(bpf_prog_get_fd_by_id(program_on(interface_)));
  ports_ = port_table_of(program);
  require(ports_ && bpf_xdp_detach(interface_.index, 0, nullptr) == 0, interface_, "take over");
  Descriptor link = close_on_fork(
      [&] { return bpf_link_create(program.get(), interface_.index, BPF_XDP, nullptr); });
  require(static_cast<bool>(link), interface_, "attach");
  port->hold(std::move(link));
  return port;
}

std::shared_ptr<void> XdpFilter::admit(rte_be16_t port) const {
  const std::uint64_t key = std::uint64_t{interface_.address} << 16 | port;
  const std::uint8_t unused = 0;
  require(bpf_map_update_elem(ports_.get(), &key, &unused, BPF_ANY) == 0, interface_,
          "add a port to");
  return {nullptr, [table = ports_.get(), key](void*) { bpf_map_delete_elem(table, &key); }};
}

}  // namespace oriel::drivers::dpdk
