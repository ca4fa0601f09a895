// The memory that a program shares with its dataplane process, and the entries of its two rings.
#pragma once

#include <atomic>

#include "drivers/shm/buffered_ring_writer.hpp"
#include "drivers/shm/socket_doorbell.hpp"
#include "transport/wire_format.hpp"

namespace oriel::transport {

/// Zeroed memory is a valid, idle segment.
struct RelaySegment {
  alignas(drivers::shm::line_pair) drivers::shm::SocketDoorbell client_doorbell;
  /// Whoever clears it must wake the dataplane.
  alignas(drivers::shm::line_pair) std::atomic<std::uint32_t> is_dataplane_asleep;

  // The dataplane writes the program's buffers only while `is_placing` is set, and only if it then
  // finds that it has read a command for each of the `revocations` that the program has begun.
  alignas(drivers::shm::line_pair) std::atomic<std::uint32_t> is_placing;
  std::atomic<std::uint32_t> revocations;

  drivers::shm::Ring commands;
  drivers::shm::Ring completions;
};

/// Each comment says what follows the header.
enum class RelayOp : std::uint8_t {
  // Commands.
  frame,  ///< Runs. A zero-copy cell's address is the arena offset of their last bytes, plus one.
  connect,
  close,            ///< `detail` is 1 if frames that are still on their way may be dropped.
  fail,             ///< `detail` is an `Errc`. It counts as a revocation.
  post_buffer,      ///< A `PostedBuffer`.
  revoke_buffers,   ///< A `Flow`.
  offload_window,   ///< A `WindowOffload`, and the window's name if it has one.
  withdraw_window,  ///< A window's 64-bit key.
  echo,             ///< Sent back as a completion, once all before it has been carried out.
  hold_rank,        ///< `detail` is a `RankHold`.
  stop_admitting,   ///< The server is leaving, and would never see a new client's messages.

  // Completions.
  run,     ///< One run.
  opened,  ///< The connection's 16-bit `max_payload`. The program has `relay_window` credits.
  lost,    ///< `detail` is an `Errc`.
  credit,  ///< `detail` more frames. The connection's 16-bit `frame_size`, which follows the path.
  delivered,  ///< A `Delivery`.
  left,       ///< The peer has closed in good order. `lost` follows.
};

struct RelayHeader {
  RelayOp kind;
  std::uint8_t detail = 0;
  Le16 peer = 0;
  /// How often the connection has opened. A command for an earlier generation is ignored.
  Le16 generation = 0;
};
static_assert(sizeof(RelayHeader) == 6);

/// Writes a command or a completion: the header, then the wire structs `body`, then `tail`.
template <class... Body>
void write_entry(drivers::shm::BufferedRingWriter& ring, const RelayHeader& header, Bytes tail,
                 const Body&... body) {
  ring.write(sizeof header + (sizeof body + ... + 0) + tail.size(), [&](std::byte* at) {
    at = write(at, header);
    ((at = write(at, body)), ...);
    copy_bytes(at, tail);
    return at + tail.size();
  });
}

/// How many frames for one peer may wait in the dataplane.
inline constexpr std::size_t relay_window = 64;

/// What the peer's acknowledgements have told the dataplane.
struct Delivery {
  Le64 frames;  ///< How many of the program's the peer has, in this generation.
  Le64 least_round_trip = Duration::max().count();  ///< See `ConnectionStats`.
};

/// Where some of a flow's bytes are to go.
struct PostedBuffer {
  Flow flow;
  Le64 position;
  Le64 offset;  ///< In the arena.
  Le64 size;
};

/// A window's part, for the dataplane to serve. Offloading it again changes its credit.
struct WindowOffload {
  Le64 key;
  Le64 offset;
  Le64 size;
  Le32 credit;
  std::uint8_t by_word;
  std::uint8_t is_read_only;
};

}  // namespace oriel::transport
