// The cores that pinned engines run on.
#pragma once

#include <pthread.h>

#include <boost/core/noncopyable.hpp>
#include <cstddef>
#include <string_view>
#include <vector>

namespace oriel::dataplane {

/// The cores in a list such as `2-5,8`. Throws `bad_option`, naming `what`, unless this process may
/// pin a thread to each. That does not depend on the calling thread's own affinity.
std::vector<int> parse_cores(std::string_view what, std::string_view list);

inline cpu_set_t only_core(int core) noexcept {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(core, &only);
  return only;
}

/// Returns whether the kernel agreed.
bool pin(pthread_t thread, int core) noexcept;

/// One engine's core. A list is assigned round-robin: to the first engine of each of a host's
/// ranks, then to their second ones, and so on. A new engine reuses the round of one that was
/// destroyed.
class CoreLease : boost::noncopyable {
 public:
  /// `place` is this rank's index among the `ranks` on its host.
  CoreLease(std::vector<int> cores, int place, int ranks);
  ~CoreLease();

  [[nodiscard]] int core() const noexcept { return core_; }

 private:
  std::vector<int> cores_;
  std::size_t round_ = 0;
  int core_;
};

}  // namespace oriel::dataplane
