// One request to an RDMA device, in terms that need none of its headers.
#pragma once

#include <cstdint>

#include "pools/memory_region.hpp"

namespace oriel::drivers::rdma {

using pools::MemoryRegion;
using pools::Pin;
using pools::RemoteAddress;

/// A link's two send queues. Apart, a peer that has stopped receiving holds up no window, and an
/// access that it refuses loses no frame.
enum class SendQueue : std::uint8_t { frames, memory };

/// As it is made, it is a write of nothing, which needs no key and only asks for an answer.
struct WorkRequest {
  enum class Kind : std::uint8_t { write, send, read, fetch_add, compare_swap };

  Kind kind = Kind::write;
  bool is_signalled = false;  ///< Its completion is reported, and stands for all before it.
  std::uint32_t number = 0;   ///< Counts its lane's works, and wraps.
  const std::byte* local = nullptr;
  std::uint32_t size = 0;
  std::uint32_t local_key = 0;
  RemoteAddress remote{};
  std::uint64_t operand = 0;  ///< What is added, or compared.
  std::uint64_t desired = 0;
};

/// Just short of the wrap, so that every job crosses it.
inline constexpr std::uint32_t first_request = 0xffff'ffc0;
/// How many works a lane holds.
inline constexpr std::uint32_t send_queue_depth = 128;
/// Works wait for each other, to share a doorbell, until there are this many or the poll ends.
inline constexpr std::uint32_t longest_chain = 16;
/// At least one work in this many is signalled, or a lane could not tell that it has room.
inline constexpr std::uint32_t signal_interval = 32;

}  // namespace oriel::drivers::rdma
