#include "drivers/udp/host_prober.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>

#include "drivers/fork.hpp"

namespace oriel::drivers::udp {

// A socket that is not blocking always reports the outcome later, even one that has already come.
// So a `connect` that fails at once has failed on this host.
void HostProber::probe(const inet::SocketAddress& source,
                       const inet::SocketAddress& host) noexcept {
  constexpr std::uint16_t discard_port = 9;
  base::Descriptor socket = close_on_fork(
      [&host] { return ::socket(host.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); });
  const inet::SocketAddress from = source.with_port(0);
  const inet::SocketAddress to = host.with_port(discard_port);
  if (!socket || (!from.is_wildcard() && ::bind(socket.get(), from.get(), from.size()) != 0) ||
      (::connect(socket.get(), to.get(), to.size()) != 0 && errno != EINPROGRESS)) {
    return;
  }
  probes_[probes_sent_++ % most_probes] = {host, std::move(socket)};
}

std::optional<inet::SocketAddress> HostProber::take_answer() noexcept {
  std::array<pollfd, most_probes> watched{};
  std::ranges::transform(probes_, watched.begin(), [](const Probe& probe) {
    return pollfd{probe.socket.get(), POLLOUT, 0};
  });
  if (std::ranges::all_of(watched, [](const pollfd& one) { return one.fd < 0; }) ||
      ::poll(watched.data(), watched.size(), 0) <= 0) {
    return std::nullopt;
  }
  for (std::size_t i = 0; i < most_probes; ++i) {
    if (watched[i].revents == 0) continue;
    const base::Descriptor socket = std::move(probes_[i].socket);
    int outcome = 0;
    socklen_t size = sizeof outcome;
    ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &outcome, &size);
    if (outcome == 0 || outcome == ECONNREFUSED) return probes_[i].host;
  }
  return std::nullopt;
}

}  // namespace oriel::drivers::udp
