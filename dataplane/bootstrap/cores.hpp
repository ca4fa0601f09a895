// The cores that pinned engines run on.
#pragma once

#include <pthread.h>

#include <cstddef>
#include <string_view>
#include <vector>

namespace oriel::dataplane {

/// The cores in a list such as `2-5,8`. Throws `bad_option`, naming `what`, unless this process may
/// pin a thread to each. That does not depend on the calling thread's own affinity.
std::vector<int> parse_cores(std::string_view what, std::string_view list);

/// Returns whether the kernel agreed.
bool pin(pthread_t thread, int core) noexcept;

/// One engine's core. A list is dealt out to the first engines of a host's ranks, then to their
/// second ones, and so on, starting over at its end. A later engine takes the turn of one that
/// went.
class CoreLease {
 public:
  /// `place` is this rank's among the `ranks` on its host.
  CoreLease(std::vector<int> cores, int place, int ranks);
  CoreLease(const CoreLease&) = delete;
  CoreLease& operator=(const CoreLease&) = delete;
  ~CoreLease();

  [[nodiscard]] int core() const noexcept { return core_; }

 private:
  std::vector<int> cores_;
  std::size_t turn_ = 0;
  int core_;
};

}  // namespace oriel::dataplane
