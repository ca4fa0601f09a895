// The interface through which the transport sends and receives bursts of frames.
#pragma once

#include <array>
#include <boost/core/noncopyable.hpp>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "pools/fragment.hpp"

namespace oriel::drivers {

inline constexpr std::size_t burst_size = 32;
/// The bound on `Capabilities::burst_frames`.
inline constexpr std::size_t max_burst_size = 64;

/// The first bytes of a datagram, as an ICMP port unreachable message quotes them. Anyone may have
/// forged it.
using PortUnreachable = std::array<std::byte, 40>;

/// A driver's index for its route to one peer.
using Route = std::uint32_t;

/// Tells apart the sources of frames: an IP address and a port, in a form of the driver's own.
using Sender = std::array<std::byte, 20>;

enum class Direction { in, out };

/// The program's memory that is mapped for a NIC's DMA, for zero-copy sends.
class PinnedMemory {
 public:
  virtual ~PinnedMemory() = default;

  [[nodiscard]] virtual bool empty() const noexcept = 0;
  /// Nothing unless the device can read all of `piece`.
  [[nodiscard]] virtual std::optional<std::uint64_t> device_address(Bytes piece) noexcept = 0;
  /// Reports that a zero-copy frame that points at `piece` was dropped unacknowledged, and so may
  /// still be in the NIC's queue.
  virtual void abandon(Bytes piece) noexcept = 0;
};

struct Capabilities {
  std::size_t max_payload = 0;     ///< The largest frame, without the wire's own headers.
  std::size_t receive_frames = 0;  ///< How many one peer may send before this side must poll.
  /// Whether a frame may end in a zero-copy segment. If so, `transmit` has copied it on return.
  bool attaches_user_memory = false;
  /// Otherwise a frame may still do so for memory that this maps. The NIC then reads that memory at
  /// any time until the frame arrives.
  PinnedMemory* pinned_memory = nullptr;
  /// The most frames for one `transmit`. A bulk sender does best with just so many at a time.
  std::size_t burst_frames = burst_size;
  bool sends_gso =
      false;  ///< Whether a run of frames of one size costs little more than one frame.
  /// False where a peer's GSO packet may arrive unsplit, and be lost. See `Driver::allow_gso`.
  bool accepts_gso = true;
  /// What the host's own batching and scheduling add to a round trip, which says nothing of the
  /// network.
  Duration host_jitter{};
  bool receives_by_system_call = false;  ///< Even when there is nothing to receive.
  bool encrypts = false;                 ///< The wire option `encrypt`.
  bool captures = false;                 ///< Whether `Driver::capture_plaintext` does anything.
};

/// What the driver knows about the path to one peer.
struct PathInfo {
  std::size_t max_payload = 0;  ///< What the local interface takes. The path may take less.
  bool is_shared = false;       ///< Other traffic uses it, so congestion control applies.
  bool is_remote = false;  ///< The peer may vanish without notice, and the path MTU may change.
};

/// Moves bursts of frames, and may lose, repeat, reorder or damage them. Never blocks.
class Driver : boost::noncopyable {
 public:
  virtual ~Driver() = default;

  [[nodiscard]] virtual Capabilities capabilities() const noexcept = 0;
  [[nodiscard]] virtual PathInfo path_info(Route /*route*/) const noexcept {
    return {capabilities().max_payload};
  }

  /// Fills the front of `frames` with payloads, and returns how many.
  virtual std::size_t receive(std::span<pools::FragmentPtr> frames) noexcept = 0;

  /// Takes at most `burst_frames`, each with its `route` set and the mbuf's headroom free. The
  /// sender may hold a second reference, so their payloads must not change.
  virtual void transmit(std::span<pools::FragmentPtr> frames) noexcept = 0;

  /// Says that `route`'s peer `accepts_gso`, so that the driver may join its frames into packets
  /// that the kernel or the NIC splits again.
  virtual void allow_gso(Route /*route*/) noexcept {}
  /// Adds the decrypted form of a frame to the wire's capture.
  virtual void capture_plaintext(Bytes /*frame*/, Direction /*direction*/) noexcept {}

  /// Before a sleep: makes the next arrival show on `descriptor`. May make a system call.
  virtual void arm() noexcept {}
  /// A descriptor that becomes readable when a frame arrives after an empty `receive`, or -1.
  [[nodiscard]] virtual int descriptor() const noexcept { return -1; }
  /// Another, for a driver that receives in two places.
  [[nodiscard]] virtual int second_descriptor() const noexcept { return -1; }
  /// Whether `receive` may have work that the descriptor does not announce.
  [[nodiscard]] virtual bool needs_polling() const noexcept { return descriptor() < 0; }

  /// Whether the wire knows that the process at the end of `route` is gone. May be a system call.
  virtual bool lost(Route /*route*/) noexcept { return false; }

  /// The latest port unreachable message from `route`'s peer, if one came since the last call.
  virtual std::optional<PortUnreachable> take_port_unreachable(Route /*route*/) noexcept {
    return std::nullopt;
  }

  /// Sends a keepalive probe that the peer's kernel answers, on wires that have one.
  virtual void probe_host(Route /*route*/) noexcept {}
  /// Whether that kernel has answered since the last call.
  virtual bool take_probe_reply(Route /*route*/) noexcept { return false; }

  /// Whether the local link has been down past the wire's timeout. May make a system call.
  virtual bool link_failed(Time /*now*/) noexcept { return false; }

  /// Says that a frame which `receive` has just given is an authentic answer to this side's hello.
  virtual void on_peer_proven(const pools::Fragment& /*frame*/) noexcept {}

  // For a server, whose peers are not known beforehand.

  /// Accepts clients that need a connection before they can send. May make a system call.
  virtual void accept_clients(Time /*now*/) {}
  /// Who sent a frame that `receive` has just given.
  [[nodiscard]] virtual Sender sender_of(const pools::Fragment& /*frame*/) const noexcept {
    return {};
  }
  /// A new route to the sender of such a frame, if there can be one.
  virtual std::optional<Route> add_reverse_route(const pools::Fragment& /*frame*/) {
    return std::nullopt;
  }
  /// Frees such a route. Frames that still name it are dropped, or reach the route's next peer. A
  /// driver that tells senders apart gives it out again before any other.
  virtual void remove_route(Route /*route*/) noexcept {}
  /// Sends `answer` to the sender of such a frame, and keeps no route. It is sent only once.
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
