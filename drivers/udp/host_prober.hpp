// Finds out whether a host's kernel answers, with no privileges and no help from any program there.
#pragma once

#include <array>
#include <cstddef>
#include <optional>

#include "base/descriptor.hpp"
#include "drivers/inet/socket_address.hpp"

namespace oriel::drivers::udp {

/// A probe is a TCP connection attempt to the discard port, which a kernel refuses or accepts at
/// once. An ordinary user may be unable to send an ICMP echo request. A datagram to a closed UDP
/// port would not do either: a host limits its ICMP errors to about one a second for each sender,
/// so of many ranks that probe it, most would take it for dead.
///
/// No call blocks. Each unanswered probe holds a descriptor, so only the latest few are kept.
class HostProber {
 public:
  /// `source` may be a wildcard. The ports of both are ignored.
  void probe(const inet::SocketAddress& source, const inet::SocketAddress& host) noexcept;
  /// A host that has answered, if there is one. Each answer is given once.
  std::optional<inet::SocketAddress> take_answer() noexcept;

 private:
  static constexpr std::size_t most_probes = 32;

  struct Probe {
    inet::SocketAddress host;
    base::Descriptor socket;
  };

  std::array<Probe, most_probes> probes_;
  std::size_t probes_sent_ = 0;
};

}  // namespace oriel::drivers::udp
