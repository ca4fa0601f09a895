#include "rma/lock/robust_spin_lock.hpp"

#include <rte_pause.h>

#include <thread>

namespace oriel::rma {

// After a short spin it yields: a holder that takes so long has been preempted, and may need this
// core.
[[gnu::noinline]] bool RobustSpinLock::contend(Word& word, const LocalProcess& process) noexcept {
  constexpr unsigned spins = 128;
  for (unsigned tries = 1;; ++tries) {
    std::uint32_t holder = word.load(std::memory_order_relaxed);
    const bool is_dead =
        holder != 0 && tries % (2 * spins) == 0 && process.neighbours->is_gone(holder - 1);
    if ((holder == 0 || is_dead) &&
        word.compare_exchange_strong(holder, process.slot + 1, std::memory_order_acquire)) {
      return is_dead;
    }
    tries < spins ? rte_pause() : std::this_thread::yield();
  }
}

}  // namespace oriel::rma
