// The epochs in which the target takes part: between fences, and from post to wait. None may
// outlive its `Node`, and once one has ended it throws `no_epoch`. Any wait can give `timed_out` or
// a peer error (see `Errc`), or `group_broken` once a rank has given up one of these epochs on the
// window. Assigning to one ends it as its destructor does: with no deadline, and keeping a failure
// for the window to throw, as `Epoch` does.
#pragma once

#include <oriel/detail/window_calls.hpp>
#include <oriel/epoch.hpp>
#include <oriel/types.hpp>
#include <utility>

namespace oriel {

/// Every rank may reach every part, from one fence to the next. `epoch[rank]` is a `Target`.
/// Leaving its scope is a last fence, except while an exception unwinds or after a timeout: the
/// other ranks' fences then fail with `group_broken`.
template <class T>
class FenceEpoch : public Targets<T> {
 public:
  /// Collective: waits until all ranks' earlier operations are complete, and keeps later ones from
  /// a target until it has called this. Frees buffers and throws as `flush` does. `no_succeed` ends
  /// the epoch, and `no_check` gives `invalid_argument`.
  void fence(Promise promises = Promise::none, Deadline deadline = {}) {
    detail::next_fence(this->name_, promises, deadline);
  }

 private:
  friend class Window<T>;

  explicit FenceEpoch(detail::EpochName name) noexcept : Targets<T>(name) {}
};

/// Access to the ranks named in `Window::start`. `epoch[rank]` is a `Target`, whose first operation
/// waits for that rank's post; for any other rank it throws `no_epoch`. Leaving its scope
/// completes.
template <class T>
class AccessEpoch : public Targets<T> {
 public:
  /// Waits for every target's post, completes all operations and lets the targets' `wait` return.
  /// Throws as `flush` does. Even then the epoch ends and its buffers are free; a target that may
  /// lack something gets `group_broken`.
  void complete(Deadline deadline = {}) { this->unlock(deadline); }

 private:
  friend class Window<T>;

  explicit AccessEpoch(detail::EpochName name) noexcept : Targets<T>(name) {}
};

/// This rank's part, open to the ranks named in `Window::post`. Leaving its scope waits, unless an
/// exception is unwinding, so declare it before an `AccessEpoch` of the same scope. One thread uses
/// it at a time, and once it has ended it throws `no_epoch`.
class ExposureEpoch {
 public:
  ExposureEpoch(ExposureEpoch&& other) noexcept
      : window_(std::exchange(other.window_, nullptr)), exceptions_(other.exceptions_) {}
  ExposureEpoch& operator=(ExposureEpoch&& other) noexcept {
    ExposureEpoch taken(std::move(other));
    std::swap(window_, taken.window_);
    std::swap(exceptions_, taken.exceptions_);
    return *this;
  }
  ~ExposureEpoch() {
    if (window_ != nullptr) detail::drop_exposure(window_, exceptions_);
  }

  /// Waits until every origin has completed, so that their writes are in this rank's part. The
  /// epoch ends even if this throws.
  void wait(Deadline deadline = {}) {
    detail::wait_exposure(std::exchange(window_, nullptr), deadline);
  }
  /// Like `wait`, but if they have not by `until`, returns false and the epoch goes on.
  [[nodiscard]] bool test(Deadline until = Deadline::immediate()) {
    detail::WindowState* window = std::exchange(window_, nullptr);
    if (!detail::test_exposure(window, until)) window_ = window;
    return window_ == nullptr;
  }

 private:
  template <class T>
  friend class Window;

  ExposureEpoch(detail::WindowState* window, int exceptions) noexcept
      : window_(window), exceptions_(exceptions) {}

  detail::WindowState* window_;
  int exceptions_;
};

}  // namespace oriel
