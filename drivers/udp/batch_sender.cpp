#include "drivers/udp/batch_sender.hpp"

#include <netinet/udp.h>

#include <algorithm>

namespace oriel::drivers::udp {
namespace {

using pools::FragmentPtr;

// How many of the first frames make one GSO packet.
std::size_t gso_run_length(std::span<const FragmentPtr> frames) noexcept {
  constexpr std::size_t ethernet_payload = 1472;
  const std::size_t size = frames[0]->mbuf.pkt_len;
  const std::size_t most = std::min({frames.size(), most_gso_segments, most_gso_bytes / size});
  std::size_t count = 1;
  while (count < most && frames[count]->mbuf.pkt_len == size) ++count;
  // A lone jumbo frame may be a probe of the path's MTU. It must go alone, since a bridge or a veth
  // passes a GSO packet whatever the size of its segments.
  if (count == 1 && size > ethernet_payload) return 1;
  const bool has_short_end = count < std::min(frames.size(), most_gso_segments) &&
                             frames[count]->mbuf.pkt_len < size &&
                             count * size + frames[count]->mbuf.pkt_len <= most_gso_bytes;
  return has_short_end ? count + 1 : count;
}

void append_source(msghdr& message, const inet::SocketAddress& source) noexcept {
  if (source.is_v4()) {
    append_control_message(message, SOL_IP, IP_PKTINFO, in_pktinfo{0, source.ipv4(), {}});
  } else {
    in6_pktinfo info{};
    copy_bytes(reinterpret_cast<std::byte*>(&info.ipi6_addr), source.ip());
    append_control_message(message, SOL_IPV6, IPV6_PKTINFO, info);
  }
}

}  // namespace

void BatchSender::add(const Flow* flow, std::span<const FragmentPtr> frames,
                      bool may_use_gso) noexcept {
  while (!frames.empty()) {
    const std::size_t length = may_use_gso && frames.size() > 1 ? gso_run_length(frames) : 1;
    Packet& packet = packets_[count_];
    packet.flow = flow;
    packet.frames = frames.first(length);
    next_piece_ = describe(packet, next_piece_, messages_[count_++].msg_hdr);
    frames = frames.subspan(length);
  }
}

// Fills in `message`, and returns the end of the `pieces` that it took.
iovec* BatchSender::describe(Packet& packet, iovec* pieces, msghdr& message) noexcept {
  iovec* end = pieces;
  for (const FragmentPtr& frame : packet.frames) {
    *end++ = {frame->data(), frame->size()};
    if (const Bytes tail = frame->tail(); !tail.empty()) {
      *end++ = {const_cast<std::byte*>(tail.data()), tail.size()};
    }
  }
  message = {nullptr, 0, pieces, static_cast<std::size_t>(end - pieces), &packet.control, 0, 0};
  if (packet.frames.size() > 1) {
    append_control_message(message, SOL_UDP, UDP_SEGMENT,
                           static_cast<std::uint16_t>(packet.frames[0]->mbuf.pkt_len));
  }
  if (const Flow* flow = packet.flow) {
    message.msg_name = const_cast<sockaddr*>(flow->peer.get());
    message.msg_namelen = flow->peer.size();
    if (!flow->local.is_wildcard()) append_source(message, flow->local);
  }
  return end;
}

bool BatchSender::flush() noexcept {
  bool is_clean = true;
  for (std::size_t next = 0; next < count_;) {
    next += send_from(next);
    if (next == count_) break;
    is_clean = false;
    retry(next++);
  }
  count_ = 0;
  next_piece_ = pieces_.data();
  return is_clean;
}

// Returns how many packets went before one failed. `sendto` has the least to copy in.
std::size_t BatchSender::send_from(std::size_t first) noexcept {
  const msghdr& message = messages_[first].msg_hdr;
  if (count_ - first == 1 && message.msg_iovlen == 1 && message.msg_controllen == 0) {
    const ssize_t size =
        ::sendto(socket_.descriptor(), message.msg_iov->iov_base, message.msg_iov->iov_len, 0,
                 static_cast<const sockaddr*>(message.msg_name), message.msg_namelen);
    return size >= 0 ? 1 : 0;
  }
  return std::max(0, ::sendmmsg(socket_.descriptor(), &messages_[first],
                                static_cast<unsigned>(count_ - first), 0));
}

// The first failure may only have reported an ICMP error for an earlier datagram. If the second is
// for a GSO packet, the cause may be a device that cannot compute checksums, or IPsec (EIO), or
// segments over the MTU (EINVAL or EMSGSIZE), when a shorter last one may still fit.
[[gnu::cold]] void BatchSender::retry(std::size_t failed) noexcept {
  if (::sendmsg(socket_.descriptor(), &messages_[failed].msg_hdr, 0) >= 0) return;
  const Packet& packet = packets_[failed];
  if (packet.frames.size() > 1 && (errno == EIO || errno == EINVAL || errno == EMSGSIZE)) {
    send_without_gso(packet);
  } else {
    has_no_route_ |= errno == ENETUNREACH || errno == EINVAL;
    counters_.dropped_no_room += packet.frames.size();
  }
}

void BatchSender::send_without_gso(const Packet& packet) noexcept {
  for (const FragmentPtr& frame : packet.frames) {
    Packet single{packet.flow, {&frame, 1}, {}};
    std::array<iovec, 2> pieces{};
    msghdr message{};
    describe(single, pieces.data(), message);
    if (::sendmsg(socket_.descriptor(), &message, 0) < 0) ++counters_.dropped_no_room;
  }
}

}  // namespace oriel::drivers::udp
