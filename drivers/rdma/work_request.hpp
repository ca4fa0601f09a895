// An RDMA work request, in terms that need no rdma-core header.
#pragma once

#include <cstdint>

#include "pools/memory_region.hpp"

namespace oriel::drivers::rdma {

using pools::MemoryRegion;
using pools::Pin;
using pools::RemoteAddress;

/// A link's two send queues. Keeping them apart means that a peer that has stopped receiving blocks
/// no window access, and that a remote access error loses no frame.
enum class SendQueue : std::uint8_t { frames, memory };

/// The default is a zero-length write, which needs no key and only asks for an acknowledgement.
struct WorkRequest {
  enum class Kind : std::uint8_t { write, send, read, fetch_add, compare_swap };

  Kind kind = Kind::write;
  bool is_signalled = false;  ///< Its completion also covers all earlier requests.
  std::uint32_t number = 0;   ///< Its sequence number in its send queue. It wraps.
  const std::byte* local = nullptr;
  std::uint32_t size = 0;
  std::uint32_t local_key = 0;
  RemoteAddress remote{};
  std::uint64_t operand = 0;  ///< What is added, or compared.
  std::uint64_t desired = 0;
};

/// The first sequence number is just short of the wrap, so that every job tests wrapping.
inline constexpr std::uint32_t first_request = 0xffff'ffc0;
/// How many requests a send queue holds.
inline constexpr std::uint32_t send_queue_depth = 128;
/// Requests are batched, to share a doorbell, until there are this many or the poll ends.
inline constexpr std::uint32_t longest_chain = 16;
/// At least one request in this many is signalled, or the queue could never learn that it has room.
inline constexpr std::uint32_t signal_interval = 32;

}  // namespace oriel::drivers::rdma
