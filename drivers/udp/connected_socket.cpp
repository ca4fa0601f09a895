#include "drivers/udp/connected_socket.hpp"

#include <algorithm>

namespace oriel::drivers::udp {

// Boyer and Moore's majority vote. The cap on the lead lets another peer take over soon.
void ConnectedSocket::count_burst(const Flow& flow) noexcept {
  if (lead_ == 0) leader_ = flow;
  lead_ = flow == leader_ ? std::min(lead_ + 1, lead_needed) : lead_ - 1;
}

// The kernel chooses the source address. A peer that dialled another stays on the shared socket.
[[gnu::cold]] void ConnectedSocket::connect(const Flow& flow) noexcept {
  followed_ = flow;
  is_bound_ = is_bound_ || socket_.share_port_of(shared_);
  const auto source = is_bound_ ? socket_.connect(flow.peer) : std::nullopt;
  can_send_ = source && (flow.local.is_wildcard() || source->has_ip_of(flow.local));
}

}  // namespace oriel::drivers::udp
