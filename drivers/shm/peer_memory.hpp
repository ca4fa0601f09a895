// Reads another process's private memory in one copy, through cross-memory attach.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "base/basics.hpp"

namespace oriel::drivers::shm {

/// A random word that a process keeps at a known address for as long as it is in its job.
struct Cookie {
  std::uint64_t address = 0;
  std::uint64_t value = 0;
};

/// Every read also fetches the peer's cookie, last. So it fails, rather than give wrong bytes, if
/// the peer has left meanwhile or another process has reused its PID.
class PeerMemory {
 public:
  /// Refuses every read.
  PeerMemory() noexcept = default;
  PeerMemory(pid_t process, Cookie cookie) noexcept : process_(process), cookie_(cookie) {}

  /// False if the kernel refuses or the address is bad. Some of `to` may have changed even so.
  [[nodiscard]] bool read(std::uint64_t address, MutableBytes to) const noexcept;
  [[nodiscard]] bool is_readable() const noexcept { return read(cookie_.address, {}); }

 private:
  pid_t process_ = 0;
  Cookie cookie_;
};

}  // namespace oriel::drivers::shm
