#include "drivers/capture_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/uio.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <system_error>

#include "base/file_size_limit.hpp"
#include "drivers/inet/udp_headers.hpp"

namespace oriel::drivers {
namespace {

// pcapng's blocks. Each begins with its type and its size, and ends with its size again.

struct FileStart {
  // A section header of version 1.0 and unknown length, in this host's byte order.
  std::array<std::uint32_t, 3> section{0x0a0d0d0a, 28, 0x1a2b3c4d};
  std::array<std::uint16_t, 2> version{1, 0};
  std::array<std::uint32_t, 3> section_end{~0U, ~0U, 28};
  // One Ethernet interface, with no limit on a frame's length, and times in nanoseconds.
  std::array<std::uint32_t, 2> interface { 1, 32 };
  std::array<std::uint16_t, 4> link_type{1, 0, 0, 0};
  std::array<std::uint16_t, 2> resolution_option{9, 1};
  std::array<std::uint8_t, 4> resolution{9};
  std::array<std::uint32_t, 2> interface_end{0, 32};
};
static_assert(sizeof(FileStart) == 28 + 32);

// An enhanced packet block. The frame lies between these two, padded to a multiple of 4 bytes.
struct PacketStart {
  std::uint32_t type = 6;
  std::uint32_t block_size;
  std::uint32_t interface = 0;
  std::uint32_t time_high;
  std::uint32_t time_low;
  std::uint32_t captured_size;
  std::uint32_t original_size;
};
struct PacketEnd {
  std::array<std::uint16_t, 2> flags_option{2, 4};
  std::uint32_t flags;  // 1 for inbound, 2 for outbound
  std::uint32_t end_of_options = 0;
  std::uint32_t block_size;
};

struct [[gnu::packed, gnu::aligned(2)]] Udp6Headers {
  rte_ether_hdr ether;
  rte_ipv6_hdr ip;
  rte_udp_hdr udp;
};

template <class Layout>
Bytes bytes_in(const Layout& layout) noexcept {
  return std::as_bytes(std::span(&layout, 1));
}

template <class... Parts>
bool write_whole(const base::Descriptor& file, const Parts&... parts) noexcept {
  const std::array pieces{iovec{const_cast<std::byte*>(parts.data()), parts.size()}...};
  const base::FileSizeSignalGuard guard;
  return ::writev(file.get(), pieces.data(), static_cast<int>(pieces.size())) ==
         (std::ssize(parts) + ...);
}

}  // namespace

CaptureFile::CaptureFile(const std::string& directory) {
  static std::atomic<unsigned> files_made;
  path_ = fmt::format("{}/oriel-{}-{}.pcapng", directory, ::getpid(), files_made++);
  file_ = base::Descriptor(::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file_ || !write_whole(file_, bytes_in(FileStart{}))) {
    const std::string why = std::generic_category().message(errno);
    throw Error(Errc::bad_option, fmt::format("cannot write the capture '{}': {}", path_, why));
  }
}

void CaptureFile::write_frame(Direction direction, Bytes head, Bytes tail) noexcept {
  write_packet(direction, {}, head, tail);
}

void CaptureFile::write_datagram(Direction direction, const inet::SocketAddress& own,
                                 const inet::SocketAddress& peer, Bytes head, Bytes tail) noexcept {
  // A wildcard of the other family shows as zeros.
  const Bytes own_ip = own.family() == peer.family() ? own.ip() : Bytes();
  const bool is_out = direction == Direction::out;
  const auto size = static_cast<std::uint16_t>(sizeof(rte_udp_hdr) + head.size() + tail.size());
  const auto fill_in = [&](auto& headers, std::uint16_t ether_type) {
    headers.ether.ether_type = rte_cpu_to_be_16(ether_type);
    // In both families the IP header ends with the source and the destination.
    std::byte* to = reinterpret_cast<std::byte*>(&headers) + sizeof headers - sizeof(rte_udp_hdr) -
                    peer.ip().size();
    copy_bytes(to - peer.ip().size(), is_out ? own_ip : peer.ip());
    copy_bytes(to, is_out ? peer.ip() : own_ip);
    headers.udp = {htons((is_out ? own : peer).port()), htons((is_out ? peer : own).port()),
                   htons(size), 0};
  };
  if (peer.is_v4()) {
    inet::UdpHeaders headers = inet::UdpTemplate({}, {}, {}).blank();
    fill_in(headers, RTE_ETHER_TYPE_IPV4);
    headers.ip.total_length = htons(static_cast<std::uint16_t>(sizeof(rte_ipv4_hdr) + size));
    headers.ip.hdr_checksum = rte_ipv4_cksum(&headers.ip);
    write_packet(direction, bytes_in(headers), head, tail);
  } else {
    Udp6Headers headers{};
    fill_in(headers, RTE_ETHER_TYPE_IPV6);
    headers.ip.vtc_flow = RTE_BE32(6 << 28);
    headers.ip.payload_len = htons(size);
    headers.ip.proto = IPPROTO_UDP;
    headers.ip.hop_limits = inet::first_time_to_live;
    headers.udp.dgram_cksum = 0xffff;  // IPv6 forbids 0, and Wireshark does not check the sum
    write_packet(direction, bytes_in(headers), head, tail);
  }
}

void CaptureFile::write_plaintext(Direction direction, Bytes frame) noexcept {
  constexpr std::uint16_t port = 49152;
  write_datagram(direction, inet::SocketAddress(in_addr{RTE_BE32(RTE_IPV4(192, 0, 2, 1))}, port),
                 inet::SocketAddress(in_addr{RTE_BE32(RTE_IPV4(192, 0, 2, 2))}, port), frame);
}

void CaptureFile::write_packet(Direction direction, Bytes headers, Bytes head,
                               Bytes tail) noexcept {
  constexpr std::array<std::byte, 3> zeros{};
  const auto size = static_cast<std::uint32_t>(headers.size() + head.size() + tail.size());
  const Bytes padding = std::span(zeros).first(-size % 4);
  const auto block_size =
      static_cast<std::uint32_t>(sizeof(PacketStart) + size + padding.size() + sizeof(PacketEnd));

  const std::lock_guard lock(mutex_);
  if (!file_) return;
  const auto time = static_cast<std::uint64_t>(
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count());
  const PacketStart start{.block_size = block_size,
                          .time_high = static_cast<std::uint32_t>(time >> 32),
                          .time_low = static_cast<std::uint32_t>(time),
                          .captured_size = size,
                          .original_size = size};
  const PacketEnd end{.flags = direction == Direction::in ? 1U : 2U, .block_size = block_size};
  if (write_whole(file_, bytes_in(start), headers, head, tail, padding, bytes_in(end))) return;
  file_ = base::Descriptor();
  std::fprintf(stderr, "oriel: the capture '%s' ends here; is its disk full? Or see ulimit -f\n",
               path_.c_str());
}

}  // namespace oriel::drivers
