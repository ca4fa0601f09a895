// What the transport needs from a wire.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "pools/fragment.hpp"

namespace oriel::drivers {

inline constexpr std::size_t burst_size = 32;

/// The start of a frame that a host has sent back, for want of a listener. Anyone may have forged
/// it.
using PortUnreachable = std::array<std::byte, 16>;

/// A driver's own number for the way to one peer.
using Route = std::uint32_t;

/// The program's memory that a NIC can send from.
class PinnedMemory {
 public:
  virtual ~PinnedMemory() = default;

  [[nodiscard]] virtual bool empty() const noexcept = 0;
  /// Nothing unless the device can read all of `piece`.
  [[nodiscard]] virtual std::optional<std::uint64_t> device_address(Bytes piece) noexcept = 0;
  /// Says that a frame with `piece` attached gave it up unacknowledged, and so may still be queued.
  virtual void abandon(Bytes piece) noexcept = 0;
};

struct Capabilities {
  std::size_t max_payload = 0;     ///< The largest frame, without the wire's own headers.
  std::size_t receive_frames = 0;  ///< How many one peer may send before this side must poll.
  /// Whether a frame may end in a user fragment. If so, `transmit` is done with it on return.
  bool attaches_user_memory = false;
  /// If not, it still may where this gives an address. The device then reads the memory at any time
  /// until the frame arrives.
  PinnedMemory* pinned_memory = nullptr;
};

/// What is known of the way to one peer.
struct PathInfo {
  std::size_t max_payload = 0;  ///< Falls when a router reports a smaller MTU.
  bool is_routed = false;
  bool is_shared = false;  ///< With other traffic, so that frames must yield to congestion.
  bool is_remote = false;  ///< So that the peer may vanish without a sign.
};

/// Moves bursts of frames, and may lose, repeat, reorder or damage them. Never blocks.
class Driver {
 public:
  Driver() = default;
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  [[nodiscard]] virtual Capabilities capabilities() const noexcept = 0;
  [[nodiscard]] virtual PathInfo path_info(Route /*route*/) const noexcept {
    return {capabilities().max_payload};
  }

  /// Fills the front of `frames` with payloads, and returns how many.
  virtual std::size_t receive(std::span<pools::FragmentPtr> frames) noexcept = 0;

  /// Takes at most a burst of frames, each with its `route` set and the mbuf's headroom free. The
  /// sender may hold a second reference, so their payloads must not change.
  virtual void transmit(std::span<pools::FragmentPtr> frames) noexcept = 0;

  /// A descriptor that is readable while `receive` has frames to give, or -1 if there is none.
  [[nodiscard]] virtual int descriptor() const noexcept { return -1; }

  /// Whether the wire knows that the process at the end of `route` is gone. May be a system call.
  virtual bool lost(Route /*route*/) noexcept { return false; }

  /// The latest from the end of `route`, if there has been one since the last call.
  virtual std::optional<PortUnreachable> take_port_unreachable(Route /*route*/) noexcept {
    return std::nullopt;
  }

  /// Asks the operating system at the end of `route` for a sign of life, where there may be one.
  virtual void probe_host(Route /*route*/) noexcept {}
  /// Whether it has given one since the last call.
  virtual bool take_probe_reply(Route /*route*/) noexcept { return false; }

  /// Whether this side's link has been down for longer than the wire waits. May be a system call.
  virtual bool link_failed(Time /*now*/) noexcept { return false; }

  // For a server, whose peers are not known beforehand.

  /// Lets in those who must be set up before they can send. May be a system call.
  virtual void accept_clients(Time /*now*/) {}
  /// A new route to the sender of a frame that `receive` has just given, if there can be one.
  virtual std::optional<Route> add_reverse_route(const pools::Fragment& /*frame*/) {
    return std::nullopt;
  }
  /// Frees such a route. Frames that still take it go nowhere, or to a stranger.
  virtual void remove_route(Route /*route*/) noexcept {}
  /// Answers the sender of such a frame, who may ask again if the answer is lost.
  virtual void reject(const pools::Fragment& frame, pools::FragmentPtr answer) {
    const std::optional<Route> route = add_reverse_route(frame);
    if (!route) return;
    answer->route = *route;
    transmit({&answer, 1});
    remove_route(*route);
  }
};

/// A driver, and its route to one peer.
struct DriverRoute {
  Driver* driver = nullptr;
  Route route = 0;
};

}  // namespace oriel::drivers
