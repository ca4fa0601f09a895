// Memory that the ranks of a group open to each other.
#pragma once

#include <cstddef>
#include <oriel/active_epochs.hpp>
#include <oriel/detail/window_calls.hpp>
#include <oriel/epoch.hpp>
#include <oriel/group.hpp>
#include <oriel/request.hpp>
#include <oriel/types.hpp>
#include <oriel/window_options.hpp>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

namespace oriel {

/// An array of `T` on each rank of a group, which the others reach through epochs.
///
/// Making and freeing a window are collective. If making it fails on one rank, it throws on all,
/// and the group goes on; on the hardware path that includes `cannot_pin`. From then on the window
/// does not need the group. A window that was freed or moved from, or has outlived its `Node`,
/// throws `window_freed`.
template <class T>
class Window {
  static_assert(std::is_trivially_copyable_v<T> && !std::is_const_v<T>,
                "a window's elements are written as bytes");
  using Flavour = detail::Flavour;

 public:
  /// A window of `count` zero-filled elements here, page-aligned. Counts may differ by rank, and be
  /// zero. Ranks that share memory map each other's parts. Throws `out_of_memory`.
  [[nodiscard]] static Window allocate(Group& group, std::size_t count,
                                       const WindowOptions& options = {}, Deadline deadline = {}) {
    return Window(group, {Flavour::allocated, sizeof(T), count}, options, deadline);
  }
  /// Like `allocate`, but the parts lie end to end in rank order, and `shared` gives any of them.
  /// Throws `invalid_argument` unless all ranks share memory, as `Group::split_by_host` ensures.
  [[nodiscard]] static Window allocate_shared(Group& group, std::size_t count,
                                              const WindowOptions& options = {},
                                              Deadline deadline = {}) {
    return Window(group, {Flavour::shared, sizeof(T), count}, options, deadline);
  }
  /// A window over the program's own memory, which it borrows until it is freed.
  [[nodiscard]] static Window create(Group& group, std::span<T> memory,
                                     const WindowOptions& options = {}, Deadline deadline = {}) {
    return Window(group, {Flavour::created, sizeof(T), memory.size(), memory.data()}, options,
                  deadline);
  }
  /// A window with no memory until `attach` adds some.
  [[nodiscard]] static Window create_dynamic(Group& group, const WindowOptions& options = {},
                                             Deadline deadline = {}) {
    return Window(group, {Flavour::dynamic, sizeof(T)}, options, deadline);
  }

  /// A server's window of `count` zero-filled elements, which its clients may open from now on. It
  /// has one part, at rank 0, only passive-target epochs and no notifications. Nothing is
  /// collective. `name` is 1 to 100 printable ASCII characters. Throws `invalid_argument` or
  /// `out_of_memory`.
  [[nodiscard]] static Window serve(Node& server, std::string_view name, std::size_t count,
                                    Rights rights = Rights::read_write,
                                    const WindowOptions& options = {}) {
    return {detail::serve_window(server, name, {Flavour::named, sizeof(T), count}, rights, options),
            count};
  }
  /// A client's view of that window, whose `word_atomics` and `receive_buffers` it takes. Throws
  /// `unknown_name`. A write to a read-only one fails its epoch with `read_only`.
  [[nodiscard]] static Window open(Node& client, std::string_view name,
                                   const WindowOptions& options = {}, Deadline deadline = {}) {
    return {detail::open_window(client, name, sizeof(T), options, deadline), 0};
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
  /// accesses then fail with `window_freed`, and their fences and `free` with `group_broken`.
  ~Window() {
    if (state_ != nullptr) detail::drop_window(state_);
  }

  /// Waits until every rank is done with the window, then closes it. Throws `epoch_open`, and
  /// changes nothing, while this rank has an epoch open on it.
  void free(Deadline deadline = {}) { detail::free_window(state_, deadline); }

  /// This rank's elements; none in a dynamic window. Use them under a lock on this rank, or when
  /// some synchronisation has shown that nobody else is at them.
  [[nodiscard]] std::span<T> local() const noexcept {
    return state_ != nullptr ? local_ : std::span<T>();
  }
  /// Any rank's elements, for loads and stores. Throws `wrong_flavour` unless the window is shared.
  [[nodiscard]] std::span<T> shared(Rank rank) const {
    return {static_cast<T*>(detail::shared_base(state_, rank)), size(rank)};
  }
  /// The number of elements at `rank`; 0 in a dynamic window.
  [[nodiscard]] std::size_t size(Rank rank) const { return detail::window_size(state_, rank); }
  /// The bytes from one index to the next at `rank`.
  [[nodiscard]] std::size_t displacement_unit(Rank rank) const {
    return detail::displacement_unit(state_, rank);
  }
  /// How this rank reaches `rank`'s part. It is fixed once the window is made.
  [[nodiscard]] Path path(Rank rank) const { return detail::window_path(state_, rank); }

  /// The options in force here, with every field set.
  [[nodiscard]] WindowOptions options() const { return detail::window_options(state_); }
  /// Collective. Changes the fields that are set. Throws `epoch_open` as `free` does, and
  /// `bad_option` on every rank if any rank's are wrong.
  void set_options(const WindowOptions& options, Deadline deadline = {}) {
    detail::set_window_options(state_, options, deadline);
  }

  /// Borrows `memory`, and puts it at `index` in this rank's part of a dynamic window. Throws
  /// `wrong_flavour`, `cannot_pin`, or `already_attached` if its indices or its bytes overlap
  /// another region's. An access that no one region holds is skipped, and the call that completes
  /// it throws `not_attached`.
  void attach(std::size_t index, std::span<T> memory) {
    detail::attach(state_, index, std::as_writable_bytes(memory));
  }
  /// Returns the region that was attached at `index`, at once. Throws `not_attached`.
  void detach(std::size_t index) { detail::detach(state_, index); }

  /// Opens an epoch on one rank. It may return before the lock is granted: operations wait for the
  /// grant, and a flush or a plain read proves it. It does wait for a lock on this rank itself, and
  /// first for the calling thread's earlier locks, so that locks taken in a fixed order cannot
  /// deadlock. Locks are granted in order of arrival, except that a `lock_all` epoch that holds one
  /// passes the writers queued for others. Throws `locks_disabled`.
  [[nodiscard]] Epoch<T> lock(Rank rank, Lock mode, Deadline deadline = {}) {
    return lock(rank, mode, Promise::none, deadline);
  }
  /// With `no_check`, takes no lock.
  [[nodiscard]] Epoch<T> lock(Rank rank, Lock mode, Promise promises, Deadline deadline = {}) {
    return Epoch<T>(detail::lock(state_, rank, mode, promises, deadline));
  }
  /// Opens an epoch with a shared lock on every rank.
  [[nodiscard]] EpochAll<T> lock_all(Acquire acquire = Acquire::on_first_use,
                                     Deadline deadline = {}) {
    return EpochAll<T>(detail::lock_all(state_, acquire, Promise::none, deadline));
  }
  /// With `no_check`, takes no locks.
  [[nodiscard]] EpochAll<T> lock_all(Promise promises) {
    return EpochAll<T>(detail::lock_all(state_, Acquire::on_first_use, promises, {}));
  }

  /// Collective. The first fence, which takes the same promises as `FenceEpoch::fence`. Throws
  /// `epoch_open` if this rank has a fence epoch open already.
  [[nodiscard]] FenceEpoch<T> fence(Promise promises = Promise::none, Deadline deadline = {}) {
    return FenceEpoch<T>(detail::first_fence(state_, promises, deadline));
  }
  /// Opens this rank's part to `origins`, each of which answers with a `start`. Never blocks. Takes
  /// `no_store`, `no_put`, and `no_check` if those `start`s do. Throws `epoch_open` for a second.
  [[nodiscard]] ExposureEpoch post(std::span<const Rank> origins,
                                   Promise promises = Promise::none) {
    return {state_, detail::post(state_, origins, promises)};
  }
  /// Opens an epoch on `targets`, each of which answers with a `post`. Never blocks. Takes
  /// `no_check`. Throws `epoch_open` for a second.
  [[nodiscard]] AccessEpoch<T> start(std::span<const Rank> targets,
                                     Promise promises = Promise::none) {
    return AccessEpoch<T>(detail::start_access(state_, targets, promises));
  }

  /// Takes the earliest notification from `Target::put_notify` that matches, as a receive takes a
  /// message, wildcards included. Its values are then in this rank's memory.
  Status wait_notification(Rank source, Tag tag, Deadline deadline = {}) {
    return detail::notifications(state_).receive(source, tag, {}, deadline);
  }
  [[nodiscard]] Request notification_request(Rank source, Tag tag) {
    return detail::notifications(state_).receive_async(source, tag, {});
  }

  /// Applies what has arrived and orders it with this thread's loads and stores of the window's
  /// memory. Call it in a loop that watches that memory. Never blocks.
  void sync() { detail::sync_window(state_); }

 private:
  Window(Group& group, const detail::WindowPlan& plan, const WindowOptions& options,
         Deadline deadline)
      : Window(detail::make_window(group, plan, options, deadline), plan.count) {}
  Window(const detail::MadeWindow& made, std::size_t count) noexcept
      : state_(made.state), local_(static_cast<T*>(made.base), count) {}

  detail::WindowState* state_ = nullptr;
  std::span<T> local_;
};

}  // namespace oriel
