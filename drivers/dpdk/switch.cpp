#include "drivers/dpdk/switch.hpp"

#include <rte_ethdev.h>

#include <array>

#include "drivers/inet/arp_icmp.hpp"

namespace oriel::drivers::dpdk {

using pools::Fragment;
using pools::FragmentPtr;

Switch::VirtualPort::VirtualPort(Switch& owner, rte_be16_t port) : switch_(owner), port_(port) {
  owner.virtual_ports_.emplace(port, this);
}

std::size_t Switch::VirtualPort::receive(std::span<rte_mbuf*> mbufs) noexcept {
  const std::size_t count = std::min(mbufs.size(), waiting_);
  for (rte_mbuf*& mbuf : mbufs.first(count)) mbuf = &inbox_.pop_front().release()->mbuf;
  waiting_ -= count;
  return count;
}

bool Switch::VirtualPort::is_gone(const inet::UdpAddress& peer) const noexcept {
  return peer.ip == switch_.mux_.config().self.ip && !switch_.mux_.core_at(peer.port);
}

bool Switch::poll(Time now) noexcept {
  bool moved = has_queues_ && receive_from_nic();
  for (std::size_t core = 0; core < expected_.size(); ++core) {
    if (core != core_) moved |= receive_from(core);
  }
  if (core_ == 0 && mux_.config().link_timeout && now >= next_link_check_) {
    next_link_check_ = now + std::chrono::seconds(1);
    mux_.is_link_up = moved || mux_.uplink()->link_up();
  }
  return moved;
}

bool Switch::receive_from_nic() noexcept {
  std::array<rte_mbuf*, burst_size> mbufs;
  const std::size_t count = rte_eth_rx_burst(mux_.uplink()->id(), static_cast<std::uint16_t>(core_),
                                             mbufs.data(), burst_size);
  if (count != 0) wakeup()->note_frames();
  counters_.frames_received += count;
  for (rte_mbuf* mbuf : std::span(mbufs).first(count)) {
    if (mbuf->nb_segs != 1) rte_pktmbuf_linearize(mbuf);
    on_nic_frame(Fragment::adopt(mbuf));
  }
  return count != 0;
}

bool Switch::receive_from(std::size_t core) noexcept {
  PortMux::CoreQueue& core_queue = mux_.core_queue(core, core_);
  HandoffHeader& header = expected_[core];
  std::size_t count = 0;
  for (; count < burst_size; ++count) {
    if (header.size == 0) {
      if (core_queue.read_available() < sizeof header) break;
      core_queue.pop(reinterpret_cast<std::byte*>(&header), sizeof header);
    }
    FragmentPtr frame = core_queue.read_available() >= header.size
                            ? pool_.take_max(pools::Purpose::control)
                            : nullptr;
    if (!frame) break;
    frame->resize(core_queue.pop(frame->data(), std::exchange(header.size, 0)));
    if (header.is_outbound) {
      rte_mbuf* mbuf = &frame.release()->mbuf;
      send_out({&mbuf, 1});
    } else {
      deliver(std::move(frame));
    }
  }
  return count != 0;
}

// The sender keeps its frames for retransmission, so those that stay in this process are copied.
void Switch::send(std::span<rte_mbuf*> mbufs) noexcept {
  std::size_t outbound = 0;
  for (rte_mbuf* mbuf : mbufs) {
    FragmentPtr frame = Fragment::adopt(mbuf);
    const auto port = port_of(*frame);
    if (!port && has_queues_) {
      mbufs[outbound++] = &frame.release()->mbuf;
    } else if (!port && mux_.uplink() != nullptr) {
      hand_over(0, frame->bytes(), true);
    } else if (const auto core = port ? mux_.core_at(*port) : std::nullopt; !core) {
      ++counters_.dropped_foreign;
    } else if (*core != core_) {
      hand_over(*core, frame->bytes(), false);
    } else {
      deliver(pool_.take_copy(frame->bytes()));
    }
  }
  if (outbound != 0) send_out(mbufs.first(outbound));
}

void Switch::send_out(std::span<rte_mbuf*> mbufs) noexcept {
  const std::size_t sent = mux_.uplink()->transmit(static_cast<std::uint16_t>(core_), mbufs);
  counters_.frames_sent += sent;
  counters_.dropped_no_room += mbufs.size() - sent;
  for (rte_mbuf* refused : mbufs.subspan(sent)) rte_pktmbuf_free(refused);
}

std::optional<rte_be16_t> Switch::local_port_of(Fragment& frame) const noexcept {
  if (const auto port = port_of(frame)) return port;
  const auto report = inet::unwrap(frame, mux_.config().self) == inet::FrameClass::icmp
                          ? inet::read_icmp_report(frame)
                          : std::nullopt;
  return report ? std::optional(report->from.port) : std::nullopt;
}

// The engine's own driver checks the rest.
std::optional<rte_be16_t> Switch::port_of(const Fragment& frame) const noexcept {
  const auto& headers = *reinterpret_cast<const inet::UdpHeaders*>(frame.data());
  if (frame.size() < sizeof headers || headers.ether.ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV4) ||
      headers.ip.next_proto_id != IPPROTO_UDP || headers.ip.dst_addr != mux_.config().self.ip) {
    return std::nullopt;
  }
  return rte_be16_t{headers.udp.dst_port};
}

// A packet socket also sees what the host sends, which is never for its own address.
void Switch::on_nic_frame(FragmentPtr frame) noexcept {
  const auto port = local_port_of(*frame);
  if (!port) return on_other(std::move(frame));
  const auto core = mux_.core_at(*port);
  if (!core) {
    ++counters_.dropped_foreign;
  } else if (*core != core_) {
    hand_over(*core, frame->bytes(), false);
  } else {
    deliver(std::move(frame));
  }
}

// Each engine keeps its own peers' MAC addresses, so an ARP reply goes to all of them.
void Switch::on_other(FragmentPtr frame) noexcept {
  const EthdevConfig& config = mux_.config();
  const inet::FrameClass kind = inet::unwrap(*frame, config.self);
  const auto arp =
      kind == inet::FrameClass::arp ? inet::read_arp(*frame, config.self) : std::nullopt;
  if (arp && !arp->is_request) {
    for (std::size_t core = 0; core < mux_.cores(); ++core) {
      if (core != core_) hand_over(core, frame->bytes(), false);
    }
    return deliver(std::move(frame));
  }
  if (arp) inet::write_arp_reply(*frame, config.self, arp->sender);
  if (config.owns_address && (arp || (kind == inet::FrameClass::icmp &&
                                      inet::turn_into_echo_reply(*frame, config.self)))) {
    rte_mbuf* mbuf = &frame.release()->mbuf;
    send_out({&mbuf, 1});
  } else {
    ++(kind == inet::FrameClass::malformed ? counters_.dropped_malformed
                                           : counters_.dropped_foreign);
  }
}

void Switch::deliver(FragmentPtr frame) noexcept {
  if (!frame) {
    ++counters_.dropped_no_room;
  } else if (const auto port = local_port_of(*frame); !port) {
    for (const auto& [own, virtual_port] : virtual_ports_) {
      if (!pool_.low()) enqueue(*virtual_port, pool_.take_copy(frame->bytes()));
    }
  } else if (const auto found = virtual_ports_.find(*port); found != virtual_ports_.end()) {
    enqueue(*found->second, std::move(frame));
  } else {
    ++counters_.dropped_foreign;
  }
}

void Switch::enqueue(VirtualPort& virtual_port, FragmentPtr frame) noexcept {
  constexpr std::size_t most_waiting = 512;
  if (!frame || virtual_port.waiting_ == most_waiting) {
    ++counters_.dropped_no_room;
    return;
  }
  virtual_port.inbox_.push_back(std::move(frame));
  ++virtual_port.waiting_;
}

void Switch::hand_over(std::size_t core, Bytes frame, bool is_outbound) noexcept {
  PortMux::CoreQueue& core_queue = mux_.core_queue(core_, core);
  const HandoffHeader header{static_cast<std::uint16_t>(frame.size()), is_outbound};
  if (core_queue.write_available() < sizeof header + frame.size()) {
    ++counters_.dropped_no_room;
    return;
  }
  core_queue.push(reinterpret_cast<const std::byte*>(&header), sizeof header);
  core_queue.push(frame.data(), frame.size());
  ++handed_over_;
  wake_(core);
}

}  // namespace oriel::drivers::dpdk
