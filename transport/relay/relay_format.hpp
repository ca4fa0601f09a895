// What a program and its dataplane process share, and the notes that they write each other there.
#pragma once

#include <atomic>

#include "base/doorbell.hpp"
#include "drivers/shm/ring.hpp"
#include "transport/wire_format.hpp"

namespace oriel::transport {

/// Zeroed memory is an idle line.
struct RelaySegment {
  alignas(drivers::shm::line_pair) base::Doorbell client_doorbell;
  /// Whoever clears it must wake the dataplane.
  alignas(drivers::shm::line_pair) std::atomic<std::uint32_t> is_dataplane_asleep;

  // The dataplane writes in the program's buffers only while `is_placing` is set, and only if it
  // then finds that it has read as many recalls as the program has begun.
  alignas(drivers::shm::line_pair) std::atomic<std::uint32_t> is_placing;
  std::atomic<std::uint32_t> revocations;

  drivers::shm::Ring commands;
  drivers::shm::Ring completions;
};

enum class RelayOp : std::uint8_t {
  // Commands.
  frame,  ///< Runs. In a loan's cell, the last bytes lie in the arena, at its address less one.
  connect,
  close,  ///< `detail` is 1 if the program needs none of its frames that are still on their way.
  fail,   ///< `detail` is an `Errc`. It counts as a recall.
  post_buffer,      ///< An `PostedBuffer`.
  revoke_buffers,   ///< A `Flow`.
  offload_window,   ///< A `WindowOffload`, and the window's name if it has one.
  withdraw_window,  ///< A window's 64-bit key.
  echo,             ///< Answered in kind, once all before it has been carried out.
  hold_rank,        ///< `detail` is a `RankHold`.

  // Completions.
  run,        ///< One run.
  opened,     ///< The connection's 16-bit `max_payload`. The program has `relay_window` credits.
  lost,       ///< `detail` is an `Errc`.
  credit,     ///< `detail` more frames.
  delivered,  ///< A 64-bit count of the program's frames that the peer has, in this life.
  left,       ///< The peer has left in good order. `lost` follows.
};

struct RelayHeader {
  RelayOp kind;
  std::uint8_t detail = 0;
  Le16 peer = 0;
  Le16 generation =
      0;  ///< How often the connection has opened. A note for an earlier life is void.
};
static_assert(sizeof(RelayHeader) == 6);

/// The frames for one peer that may wait in the dataplane.
inline constexpr std::size_t relay_window = 64;

/// The bulk bytes of one message, or all that the target sends back on one slot in one epoch.
struct Flow {
  Service service;
  Le32 channel;
  Le32 message;
};

/// Where some of a flow's bytes are to go.
struct PostedBuffer {
  Flow flow;
  Le64 position;
  Le64 offset;  ///< In the arena.
  Le64 size;
};

/// A window's part, for the dataplane to serve. To lodge it again changes its credit.
struct WindowOffload {
  Le64 key;
  Le64 offset;
  Le64 size;
  Le32 credit;
  std::uint8_t by_word;
  std::uint8_t is_read_only;
};

}  // namespace oriel::transport
