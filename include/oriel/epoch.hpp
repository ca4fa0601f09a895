// Epochs: the spans of time in which a rank may read and write other ranks' windows.
#pragma once

#include <oriel/detail/window_calls.hpp>
#include <oriel/target.hpp>
#include <oriel/types.hpp>
#include <utility>

namespace oriel {

template <class T>
class Window;

/// A lock on one rank's part of a window, and the operations that it allows. It owns the lock, and
/// must not outlive its `Node`. Once it has ended or been moved from, its calls give `no_epoch`.
///
/// Leaving its scope, or assigning to it, unlocks with no deadline; a failure there is thrown by
/// the window's next call that begins an epoch, or by `sync` or `free`, or else goes to
/// `Options::failure_handler`. While an exception unwinds, or after a timeout, the destructor does
/// not wait: the epoch lets go of its buffers, and its writes and the unlock complete in the
/// background. If it has no writes and its lock has not been granted, the request leaves the
/// target's queue.
template <class T>
class Epoch : public Target<T> {
 public:
  Epoch(Epoch&& other) noexcept : Target<T>(std::exchange(other.name_, {})) {}
  Epoch& operator=(Epoch&& other) noexcept {
    Epoch taken(std::move(other));
    std::swap(this->name_, taken.name_);
    return *this;
  }
  ~Epoch() {
    if (this->name_.state != nullptr) detail::drop_epoch(this->name_);
  }

  /// Waits until everything is complete at the target, and releases the lock. Throws as `flush`
  /// does. Even then the epoch ends, and its buffers are free.
  void unlock(Deadline deadline = {}) {
    detail::end_epoch(std::exchange(this->name_, {}), deadline);
  }

 protected:
  explicit Epoch(detail::EpochName name) noexcept : Target<T>(name) {}

 private:
  friend class Window<T>;
};

/// An epoch on several ranks. It ends as an `Epoch` does. Its flushes and its end cover the ranks
/// that it has touched, and an error in them lets go of all their buffers.
template <class T>
class Targets : protected Epoch<T> {
 public:
  /// A view of one rank, good until the epoch ends. Never blocks. Its operations check `rank`; this
  /// does not.
  [[gnu::always_inline]] Target<T> operator[](Rank rank) const noexcept {
    const Rank one_rank = rank == detail::every_rank ? rank + 1 : rank;  // as wrong, but only one
    return Target<T>({this->name_.state, this->name_.serial, one_rank});
  }

  /// These wait and fail as `Target`'s do, for every rank that the epoch has touched.
  using Epoch<T>::flush;
  using Epoch<T>::flush_local;
  using Epoch<T>::try_flush;

 protected:
  explicit Targets(detail::EpochName name) noexcept : Epoch<T>(name) {}
};

/// A shared lock on every rank's part of a window. `all[rank]` is a `Target`. It owns the locks,
/// and ends as an `Epoch` does.
template <class T>
class EpochAll : public Targets<T> {
 public:
  /// Waits for every rank that the epoch has touched, even if one fails, and throws the first
  /// error.
  using Epoch<T>::unlock;

 private:
  friend class Window<T>;

  explicit EpochAll(detail::EpochName name) noexcept : Targets<T>(name) {}
};

}  // namespace oriel
