// The layout of a frame on an RDMA link: its body, and then a footer.
#pragma once

#include "pools/memory_region.hpp"
#include "transport/wire_format.hpp"

namespace oriel::transport {

inline constexpr std::size_t max_rdma_remote_buffer = std::size_t{2} << 20;

/// None is zero, since it is the byte that shows a ring's slot to be full.
enum class RdmaFrame : std::uint8_t {
  runs = 1,
  loan,             ///< Runs, and then a `RemoteBufferDescriptor`.
  acknowledgement,  ///< The only kind that takes no sequence number.
  ring_offer,       ///< A `WirePlace`: small frames may be written to the ring there.
  ring_recall,
  ring_return,  ///< Answers a recall. No later frame uses the ring.
  close,
};

struct Footer {
  Le32 sequence;
  Le32 acknowledged;  ///< The sender of this has finished with every frame before that one.
  Le16 size;          ///< Of the body.
  std::uint8_t version;
  RdmaFrame kind;
};
static_assert(sizeof(Footer) == 12);

struct WirePlace {
  static WirePlace of(pools::RemoteAddress place) noexcept { return {place.address, place.key}; }
  [[nodiscard]] pools::RemoteAddress place() const noexcept { return {address, key}; }

  Le64 address;
  Le32 key;
};
static_assert(sizeof(WirePlace) == 12);

/// Bytes for the receiver to read.
struct RemoteBufferDescriptor {
  WirePlace bytes;
  Le32 size;
  WirePlace forwarding;
};
static_assert(sizeof(RemoteBufferDescriptor) == 28);

/// In the lender's memory. `has_moved` is set last, and before the old bytes may change.
struct Forwarding {
  WirePlace bytes;
  Le32 has_moved;
};
static_assert(sizeof(Forwarding) == 16);

}  // namespace oriel::transport
