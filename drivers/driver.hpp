// What the transport needs from a wire.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "pools/fragment.hpp"

namespace oriel::drivers {

inline constexpr std::size_t burst_size = 32;

/// A driver's own number for the way to one peer.
using Route = std::uint32_t;

struct Capabilities {
  std::size_t max_payload = 0;     ///< The largest frame, without the wire's own headers.
  std::size_t receive_frames = 0;  ///< How many one peer may send before this side must poll.
  /// Whether a frame may end in a user fragment. If so, `transmit` is done with it on return.
  bool attaches_user_memory = false;
};

/// Reaches a peer's memory without its CPU, on wires that can. Operations complete during
/// `Driver::receive`, by counting down `pending`.
class RemoteMemory {
 public:
  /// Where in a peer's registered memory.
  struct Place {
    Route route;
    std::uint64_t key;
    std::uint64_t offset;
  };

  virtual ~RemoteMemory() = default;
  /// The peer's memory in this address space, or nothing if it cannot be mapped.
  virtual MutableBytes map(Place place, std::size_t size) = 0;
  virtual Errc read(Place from, MutableBytes to, std::size_t& pending) = 0;
  virtual Errc write(Place to, Bytes from, std::size_t& pending) = 0;
  virtual Errc fetch_add(Place word, std::uint64_t operand, std::uint64_t& before,
                         std::size_t& pending) = 0;
  virtual Errc compare_swap(Place word, std::uint64_t expected, std::uint64_t desired,
                            std::uint64_t& before, std::size_t& pending) = 0;
};

/// Moves bursts of frames, and may lose, repeat, reorder or damage them. Never blocks.
class Driver {
 public:
  Driver() = default;
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  [[nodiscard]] virtual Capabilities capabilities() const noexcept = 0;

  /// Fills the front of `frames` with payloads, and returns how many.
  virtual std::size_t receive(std::span<pools::FragmentPtr> frames) noexcept = 0;

  /// Takes at most a burst of frames, each with its `route` set and the mbuf's headroom free. The
  /// sender may hold a second reference, so their payloads must not change.
  virtual void transmit(std::span<pools::FragmentPtr> frames) noexcept = 0;

  /// Whether the wire knows that the process at the end of `route` is gone. May be a system call.
  virtual bool lost(Route /*route*/) noexcept { return false; }

  /// Null on a wire that only moves frames.
  virtual RemoteMemory* remote_memory() noexcept { return nullptr; }

  /// Becomes readable when frames arrive; -1 where a sleeper must use a timer instead.
  [[nodiscard]] virtual int sleep_descriptor() const noexcept { return -1; }
};

}  // namespace oriel::drivers
