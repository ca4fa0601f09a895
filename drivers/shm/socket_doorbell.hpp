// How a process that has written to shared memory wakes the reader, if that is asleep.
#pragma once

#include <sys/socket.h>

#include <atomic>
#include <cerrno>
#include <cstdint>

#include "base/descriptor.hpp"

namespace oriel::drivers::shm {

/// The reader arms a flag in the shared memory, and the writer that disarms it sends one byte on
/// the reader's Unix socket. So a reader can sleep on shared memory and on a network at once,
/// and a reader that is awake costs its writers one load.
///
/// Zeroed memory is a valid doorbell.
class SocketDoorbell {
 public:
  static constexpr std::size_t signal_size = 1;

  // For the reader.

  /// To sleep: arm, check once more for work, and wait for the socket. Returns whether it was
  /// disarmed until now. If so, a writer may just have passed it with its own store still on the
  /// way, so the first sleep must be short.
  [[nodiscard]] bool arm() noexcept { return is_armed_.exchange(1) == 0; }
  /// Reads one signal, if there is one. Returns false if the writer has closed the socket.
  [[nodiscard]] static bool take_signal(const base::Descriptor& socket) noexcept {
    char signal = 0;
    const ssize_t size = ::recv(socket.get(), &signal, signal_size, MSG_DONTWAIT);
    return size > 0 || (size < 0 && errno == EAGAIN);
  }

  // For writers.

  /// Returns whether it was armed, in which case the caller must `signal`.
  [[nodiscard]] bool disarm() noexcept {
    return is_armed_.load(std::memory_order_relaxed) != 0 && is_armed_.exchange(0) != 0;
  }
  /// Costs a locked instruction, but misses no sleeper: a reader that arms later sees the work.
  [[nodiscard]] bool disarm_surely() noexcept { return is_armed_.exchange(0) != 0; }
  /// Never blocks. A socket that is too full for the signal is readable already.
  [[gnu::cold]] static void signal(const base::Descriptor& socket) noexcept {
    ::send(socket.get(), "", signal_size, MSG_DONTWAIT | MSG_NOSIGNAL);
  }
  void ring(const base::Descriptor& socket) noexcept {
    if (disarm()) signal(socket);
  }

 private:
  std::atomic<std::uint32_t> is_armed_ = 0;
};

}  // namespace oriel::drivers::shm
