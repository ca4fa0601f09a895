#include "drivers/udp/receive_slot.hpp"

#include <netinet/ip.h>
#include <netinet/udp.h>

#include <algorithm>

namespace oriel::drivers::udp {
namespace {

// What the kernel says about a packet, besides its bytes.
struct PacketInfo {
  Flow flow;
  std::size_t segment_size;
  int traffic_class = 0;
};

PacketInfo read_packet_info(msghdr& message, std::size_t size) noexcept {
  PacketInfo info{{inet::SocketAddress(static_cast<const sockaddr*>(message.msg_name)), {}}, size};
  for_each_control_message(message, [&info](const cmsghdr& entry) {
    if (is(entry, SOL_IP, IP_TOS)) {
      info.traffic_class = value_of<std::uint8_t>(entry);
    } else if (is(entry, SOL_UDP, UDP_GRO)) {
      info.segment_size = static_cast<std::size_t>(value_of<int>(entry));
    } else if (is(entry, SOL_IPV6, IPV6_TCLASS)) {
      info.traffic_class = value_of<int>(entry);
    } else if (is(entry, SOL_IP, IP_PKTINFO)) {
      info.flow.local = inet::SocketAddress(value_of<in_pktinfo>(entry).ipi_spec_dst);
    } else if (is(entry, SOL_IPV6, IPV6_PKTINFO)) {
      info.flow.local = inet::SocketAddress(value_of<in6_pktinfo>(entry).ipi6_addr);
    }
  });
  return info;
}

}  // namespace

ReceiveSlot::ReceiveSlot(pools::FragmentPool& pool, Counters& counters, std::size_t max_payload,
                         std::size_t most_segments, std::byte* overflow)
    : pool_(pool),
      counters_(counters),
      max_payload_(max_payload),
      overflow_(overflow),
      fragments_(most_segments),
      pieces_(most_segments + 1) {}

bool ReceiveSlot::prepare(Layout layout, msghdr& message) noexcept {
  if (!is_laid_out_ || layout != layout_) {
    const std::size_t size = layout.segment_size;
    const std::size_t wanted =
        std::min({layout.segments, fragments_.size(), largest_packet / size});
    std::size_t count = 0;
    for (; count < wanted; ++count) {
      pools::FragmentPtr& fragment = fragments_[count];
      if (!fragment) fragment = pool_.take_max(pools::Purpose::control);
      if (!fragment) break;
      pieces_[count] = {fragment->data(), size};
    }
    pieces_[count] = {overflow_ + count * size, largest_packet - count * size};
    layout_ = {size, count};
    is_laid_out_ = true;
  }
  message = {
      &source_, sizeof source_, pieces_.data(), layout_.segments + 1, &control_, sizeof control_,
      0};
  return layout_.segments != 0;
}

ReceiveSlot::Layout ReceiveSlot::unpack(msghdr& message, std::size_t size,
                                        pools::FragmentQueue& frames) noexcept {
  static_assert(sizeof(Flow) <= RTE_PKTMBUF_HEADROOM);
  const PacketInfo info = read_packet_info(message, size);
  const std::size_t step = info.segment_size;
  if (size == 0 || step == 0 || step > max_payload_) [[unlikely]] {
    ++counters_.dropped_malformed;
    return {};
  }
  const bool is_as_predicted =
      step == layout_.segment_size || (step == size && size <= layout_.segment_size);
  if (!is_as_predicted) gather_into_overflow(size);
  const std::size_t in_place = is_as_predicted ? layout_.segments : 0;
  is_laid_out_ = !is_as_predicted;

  std::size_t count = 0;
  for (std::size_t offset = 0; offset < size; offset += step, ++count) {
    const std::size_t length = std::min(step, size - offset);
    pools::FragmentPtr frame = count < in_place ? std::move(fragments_[count])
                                                : pool_.take_copy({overflow_ + offset, length});
    if (!frame) [[unlikely]] {
      ++counters_.dropped_no_room;
      continue;
    }
    frame->resize(length);
    frame->is_marked = IPTOS_ECN(info.traffic_class) == IPTOS_ECN_CE;
    new (frame->mbuf.buf_addr) Flow(info.flow);
    frames.push_back(std::move(frame));
  }
  return {step, count};
}

// Makes the overflow buffer hold the whole packet.
void ReceiveSlot::gather_into_overflow(std::size_t size) noexcept {
  const std::size_t step = layout_.segment_size;
  for (std::size_t i = 0; i < layout_.segments && i * step < size; ++i) {
    copy_bytes(overflow_ + i * step, {fragments_[i]->data(), std::min(step, size - i * step)});
  }
}

}  // namespace oriel::drivers::udp
