// Reads another process's private memory in one copy, through cross-memory attach.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "pools/basics.hpp"

namespace oriel::drivers::shm {

/// A random word that a process keeps at a known address for as long as it is in its job.
struct Mark {
  std::uint64_t address = 0;
  std::uint64_t value = 0;
};

/// Every read ends with the peer's mark. So it fails, rather than give wrong bytes, if the peer has
/// left meanwhile or another process has taken its number.
class PeerMemory {
 public:
  /// Refuses every read.
  PeerMemory() noexcept = default;
  PeerMemory(pid_t process, Mark mark) noexcept : process_(process), mark_(mark) {}

  /// False if the kernel refuses or the address is bad. Some of `to` may have changed even so.
  [[nodiscard]] bool read(std::uint64_t address, MutableBytes to) const noexcept;
  [[nodiscard]] bool is_readable() const noexcept { return read(mark_.address, {}); }

 private:
  pid_t process_ = 0;
  Mark mark_;
};

}  // namespace oriel::drivers::shm
