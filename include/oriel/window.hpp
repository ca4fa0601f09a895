// Memory that the ranks of a group open to each other.
#pragma once

#include <cstddef>
#include <oriel/detail/window_calls.hpp>
#include <oriel/epoch.hpp>
#include <oriel/group.hpp>
#include <oriel/types.hpp>
#include <span>
#include <type_traits>
#include <utility>

namespace oriel {

/// An array of `T` on each rank of a group, which the others reach through epochs.
///
/// Making and freeing a window are collective. If making it fails on one rank, it throws on all,
/// and the group goes on. A window that was freed or moved from throws `window_freed`.
template <class T>
class Window {
  static_assert(std::is_trivially_copyable_v<T> && !std::is_const_v<T>,
                "a window's elements are written as bytes");

 public:
  /// A window of `count` zero-filled elements here, page-aligned. Counts may differ by rank, and be
  /// zero. Throws `out_of_memory`.
  [[nodiscard]] static Window allocate(Group& group, std::size_t count, Deadline deadline = {}) {
    return Window(detail::allocate_window(group, count, sizeof(T), deadline), count);
  }
  /// A window over the program's own memory, which it borrows until it is freed.
  [[nodiscard]] static Window create(Group& group, std::span<T> memory, Deadline deadline = {}) {
    return Window(detail::create_window(group, memory.data(), memory.size(), sizeof(T), deadline),
                  memory.size());
  }

  Window(Window&& other) noexcept
      : state_(std::exchange(other.state_, nullptr)), local_(other.local_) {}
  Window& operator=(Window&& other) noexcept {
    Window taken(std::move(other));
    std::swap(state_, taken.state_);
    std::swap(local_, taken.local_);
    return *this;
  }
  /// Frees the window. While an exception unwinds it does not wait for the other ranks: their
  /// accesses then fail with `window_freed`, and this rank's collectives with `group_broken`.
  ~Window() {
    if (state_ != nullptr) detail::drop_window(state_);
  }

  /// Waits until every rank is done with the window, then closes it. Throws `invalid_argument`,
  /// and changes nothing, while this rank has an epoch open on it.
  void free(Deadline deadline = {}) { detail::free_window(state_, deadline); }

  /// This rank's elements. Use them under a lock on this rank, or when a message or barrier has
  /// shown that nobody else is at them.
  [[nodiscard]] std::span<T> local() const noexcept {
    return state_ != nullptr ? local_ : std::span<T>();
  }
  /// The number of elements at `rank`.
  [[nodiscard]] std::size_t size(Rank rank) const { return detail::window_size(state_, rank); }

  /// Opens an epoch on one rank. It may return before the lock is granted: operations wait at the
  /// target, and a flush or a plain read proves the grant. It does wait for a lock on this rank
  /// itself, and first for the calling thread's earlier locks, so that locks taken in a fixed order
  /// cannot deadlock. Locks are granted in order of arrival, except that a `lock_all` epoch that
  /// holds one passes the writers queued for others.
  [[nodiscard]] Epoch<T> lock(Rank rank, Lock mode, Deadline deadline = {}) {
    return Epoch<T>(detail::lock(state_, rank, mode, deadline));
  }
  /// Opens an epoch with a shared lock on every rank.
  [[nodiscard]] EpochAll<T> lock_all(Acquire acquire = Acquire::on_first_use,
                                     Deadline deadline = {}) {
    return EpochAll<T>(Epoch<T>(detail::lock_all(state_, acquire, deadline)));
  }

  /// Applies what has arrived and orders it with this thread's loads and stores of `local()`. Call
  /// it in a loop that watches local memory. Never blocks.
  void sync() { detail::sync_window(state_); }

 private:
  Window(detail::MadeWindow made, std::size_t count) noexcept
      : state_(made.state), local_(static_cast<T*>(made.base), count) {}

  detail::WindowState* state_;
  std::span<T> local_;
};

}  // namespace oriel
