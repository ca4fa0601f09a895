// Makes the heap, or the system's threads, refuse on demand. It works on the whole process.
#pragma once

#include <sys/resource.h>

#include <atomic>
#include <cstddef>
#include <ostream>

namespace oriel::test {

enum class Lasting { once, for_good };
void PrintTo(Lasting lasting, std::ostream* out);

/// Counts requests, and refuses from a chosen one on.
class Refuser {
 public:
  /// Grants `granted` more requests of at least `least_size` bytes, and then refuses.
  void arm(long granted, Lasting lasting, std::size_t least_size = 0) noexcept;
  /// Returns whether it has refused anything since it was armed.
  bool disarm() noexcept;
  [[nodiscard]] bool has_refused() const noexcept { return has_refused_; }

  [[nodiscard]] bool refuses(std::size_t size = 0) noexcept;

 private:
  std::atomic<bool> is_armed_ = false;
  std::atomic<bool> has_refused_ = false;
  std::atomic<long> granted_ = 0;
  std::atomic<Lasting> lasting_ = Lasting::once;
  std::atomic<std::size_t> least_size_ = 0;
};

/// Of `operator new`. A forked child may point it at shared memory, for its parent to arm.
extern Refuser* heap_refuser;
/// Of `pthread_create`.
extern Refuser thread_refuser;

/// Lowers one of the process's limits, for as long as it lasts.
class LowerLimit {
 public:
  LowerLimit(int resource, rlim_t value) noexcept : resource_(resource) {
    ::getrlimit(resource, &before_);
    const rlimit lower{value, before_.rlim_max};
    ::setrlimit(resource, &lower);
  }
  LowerLimit(const LowerLimit&) = delete;
  LowerLimit& operator=(const LowerLimit&) = delete;
  ~LowerLimit() { ::setrlimit(resource_, &before_); }

 private:
  int resource_;
  rlimit before_{};
};

}  // namespace oriel::test
