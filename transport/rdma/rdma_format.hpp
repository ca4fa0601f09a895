// The layout of a frame on an RDMA link: its body, and then a footer.
#pragma once

#include "pools/memory_region.hpp"
#include "transport/wire_format.hpp"

namespace oriel::transport {

inline constexpr std::size_t max_rdma_remote_buffer = std::size_t{2} << 20;

/// No value is zero, since a nonzero last byte is what marks an eager ring's slot as full.
enum class RdmaFrame : std::uint8_t {
  runs = 1,
  remote_buffer,    ///< Runs, and then a `RemoteBufferDescriptor`.
  acknowledgement,  ///< The only kind that takes no sequence number.
  ring_offer,       ///< A `WirePlace`: small frames may be written to the ring there.
  ring_revoke,
  ring_return,  ///< Answers `ring_revoke`. No later frame uses the ring.
  close,
};

struct Footer {
  Le32 sequence;
  Le32 acknowledged;  ///< The sender has finished with every frame before this number.
  Le16 size;          ///< Of the body.
  std::uint8_t version;
  RdmaFrame kind;
};
static_assert(sizeof(Footer) == 12);

/// A virtual address and its rkey.
struct WirePlace {
  static WirePlace of(pools::RemoteAddress place) noexcept { return {place.address, place.key}; }
  [[nodiscard]] pools::RemoteAddress place() const noexcept { return {address, key}; }

  Le64 address;
  Le32 key;
};
static_assert(sizeof(WirePlace) == 12);

/// A buffer for the receiver to fetch by RDMA read.
struct RemoteBufferDescriptor {
  WirePlace bytes;
  Le32 size;
  WirePlace forwarding;
};
static_assert(sizeof(RemoteBufferDescriptor) == 28);

/// Where a remote buffer has moved to. It lies in the sender's memory. `has_moved` is set after
/// `bytes`, and before the old buffer may change.
struct Forwarding {
  WirePlace bytes;
  Le32 has_moved;
};
static_assert(sizeof(Forwarding) == 16);

}  // namespace oriel::transport
