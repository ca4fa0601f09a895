// The C++ API's epoch objects, over an API whose calls name a window's handle and a rank.
#pragma once

#include <cstddef>
#include <oriel/types.hpp>
#include <span>
#include <utility>

#include "bench/workload.hpp"

namespace oriel::bench {

/// What `At` is to the C++ API, for another API's `Layout`.
template <class Layout>
struct Place {
  Place(std::size_t word) noexcept : index(word) {}
  Place(std::size_t word, const Layout& shape) noexcept : index(word), layout(&shape) {}

  std::size_t index;
  const Layout* layout = nullptr;
};

/// Owns a window. `Handle` is cheap to copy, and has a member for each of the API's calls on it.
/// Its `operator[]` gives the operations on one rank.
template <class Handle>
class HandleWindow {
  using Target = decltype(std::declval<Handle>()[0]);

  /// An epoch on every rank, which `End` ends when it leaves its scope.
  template <void (Handle::*End)() const>
  class ScopedEpoch {
   public:
    explicit ScopedEpoch(Handle handle) noexcept : handle_(handle) {}
    ScopedEpoch(ScopedEpoch&& other) noexcept
        : handle_(other.handle_), is_open_(std::exchange(other.is_open_, false)) {}
    ~ScopedEpoch() {
      if (is_open_) (handle_.*End)();
    }

    Target operator[](Rank rank) const noexcept { return handle_[rank]; }
    void fence() const { handle_.fence(); }

   private:
    Handle handle_;
    bool is_open_ = true;
  };

  // The workloads end these three themselves.

  struct LockEpoch : Target {
    void unlock() const { handle.unlock(this->rank); }
    Handle handle;
  };
  struct AccessEpoch {
    Target operator[](Rank rank) const noexcept { return handle[rank]; }
    void complete() const { handle.complete(); }
    Handle handle;
  };
  struct ExposureEpoch {
    void wait() const { handle.wait(); }
    Handle handle;
  };

 public:
  HandleWindow(Handle handle, Words local) noexcept : handle_(handle), local_(local) {}
  HandleWindow(const HandleWindow&) = delete;
  ~HandleWindow() { handle_.free(); }

  [[nodiscard]] Words local() const noexcept { return local_; }

  LockEpoch lock(Rank rank, Lock mode) {
    handle_.lock(rank, mode);
    return {handle_[rank], handle_};
  }
  auto lock_all() {
    handle_.lock_all();
    return ScopedEpoch<&Handle::unlock_all>(handle_);
  }
  auto fence() {
    handle_.fence();
    return ScopedEpoch<&Handle::last_fence>(handle_);
  }
  ExposureEpoch post(std::span<const Rank, 1> origins) {
    handle_.post(origins.front());
    return {handle_};
  }
  AccessEpoch start(std::span<const Rank, 1> targets) {
    handle_.start(targets.front());
    return {handle_};
  }

 private:
  Handle handle_;
  Words local_;
};

}  // namespace oriel::bench
