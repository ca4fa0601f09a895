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
/// Making a window from a group is collective, and waits for every rank. If it fails on one rank it
/// throws on all, and the group goes on: `bad_option`, `invalid_argument` if the ranks' calls or
/// element sizes differ, `out_of_memory`, or on the hardware path `cannot_pin`. It can also fail as
/// `Group`'s collectives do, and under recovery throws `not_recoverable`. From then on the window
/// does not need the group. It owns its memory, unless that came from `create` or `attach`.
///
/// A call waits only if it has a deadline or says so. Any wait can give `timed_out` or a peer error
/// (see `Errc`), and the collective ones `group_broken`. A rank outside the window throws
/// `invalid_rank`, and a promise that a call does not take `invalid_argument`. A window that was
/// freed or moved from, or has outlived its `Node`, throws `window_freed`.
///
/// The caller owns each epoch that it gets. A call that would begin one can throw the failure of an
/// earlier epoch's destructor, or `epoch_open` during `set_options`; if it throws, none has begun.
template <class T>
class Window {
  static_assert(std::is_trivially_copyable_v<T> && !std::is_const_v<T>,
                "a window's elements are written as bytes");
  using Flavour = detail::Flavour;

 public:
  /// A window of `count` zero-filled elements here, page-aligned. Counts may differ by rank, and be
  /// zero. Ranks that share memory map each other's parts.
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

  // A named window has one part, at rank 0, and nothing about it is collective. The name is not
  // borrowed. Fences, `post`, `start`, notifications and `set_options` throw `wrong_flavour`.

  /// A server's window of `count` zero-filled elements, which its clients may open from now on.
  /// Throws `bad_option`, `out_of_memory`, `wrong_flavour` for `no_locks`, or `invalid_argument`
  /// unless `server` listens and `name` is new and 1 to 100 printable ASCII characters.
  [[nodiscard]] static Window serve(Node& server, std::string_view name, std::size_t count,
                                    Rights rights = Rights::read_write,
                                    const WindowOptions& options = {}) {
    return {detail::serve_window(server, name, {Flavour::named, sizeof(T), count}, rights, options),
            count};
  }
  /// A client's view of that window, whose `word_atomics` and `receive_buffers` it takes. Waits for
  /// the server. Throws `unknown_name`, or as `serve` does for a bad node, name or option. A write
  /// or an exclusive lock on a read-only one fails its epoch with `read_only`.
  [[nodiscard]] static Window open(Node& client, std::string_view name,
                                   const WindowOptions& options = {}, Deadline deadline = {}) {
    return {detail::open_window(client, name, sizeof(T), options, deadline), 0};
  }

  /// Moves never fail. Assignment frees the window that this held, as the destructor does.
  Window(Window&& other) noexcept
      : state_(std::exchange(other.state_, nullptr)), local_(other.local_) {}
  Window& operator=(Window&& other) noexcept {
    Window taken(std::move(other));
    std::swap(state_, taken.state_);
    std::swap(local_, taken.local_);
    return *this;
  }
  /// Waits for every rank and frees the window, with no deadline. An epoch's failure that no call
  /// has thrown goes to `Options::failure_handler`. While an exception unwinds it does not wait for
  /// the other ranks: their accesses then fail with `window_freed`, and their fences and `free`
  /// with `group_broken`.
  ~Window() {
    if (state_ != nullptr) detail::drop_window(state_);
  }

  /// Collective. Waits until every rank is done with the window, then frees or returns its memory.
  /// Throws `epoch_open`, and changes nothing, while this rank has an epoch open on it. After any
  /// other error, an earlier epoch's included, the window is gone.
  void free(Deadline deadline = {}) { detail::free_window(state_, deadline); }

  /// Lends this rank's elements until the window is freed; none in a dynamic window or at a client.
  /// Use them under a lock on this rank, or when some synchronisation has shown that nobody else is
  /// at them.
  [[nodiscard]] std::span<T> local() const noexcept {
    return state_ != nullptr ? local_ : std::span<T>();
  }
  /// Lends any rank's elements likewise, for loads and stores. Throws `wrong_flavour` unless the
  /// window is shared.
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

  /// A copy of the options in force here, with every field set.
  [[nodiscard]] WindowOptions options() const { return detail::window_options(state_); }
  /// Collective, and waits for every rank. Changes the fields that are set. Throws `epoch_open` as
  /// `free` does, and `bad_option` on every rank if any rank's are wrong, or change a fixed one.
  void set_options(const WindowOptions& options, Deadline deadline = {}) {
    detail::set_window_options(state_, options, deadline);
  }

  // These two throw `wrong_flavour` unless the window is dynamic, and `out_of_range` past 2^64
  // bytes. An access that no region holds, nor (except on the hardware path) a run of regions that
  // adjoin, is skipped, and the call that completes it throws `not_attached`.

  /// Borrows `memory` until `detach` or `free`, and puts it at `index` in this rank's part. Throws
  /// `invalid_argument` if it is empty, `cannot_pin`, or `already_attached` if its indices or its
  /// bytes overlap another region's.
  void attach(std::size_t index, std::span<T> memory) {
    detail::attach(state_, index, std::as_writable_bytes(memory));
  }
  /// Returns the region that was attached at `index`, at once. Throws `not_attached` if none was.
  void detach(std::size_t index) { detail::detach(state_, index); }

  // A lock first waits for the calling thread's earlier locks, so that locks taken in a fixed order
  // cannot deadlock, and on the hardware path for its place in the queue. Locks are granted in
  // order of arrival, except that a `lock_all` epoch that holds one passes the writers queued for
  // others; this rank's next such epoch then lets them go first, so none starves. A lock also waits
  // while 64 of this rank's ended epochs are still finishing at that part. With `no_locks` these
  // throw `locks_disabled`.

  /// Opens an epoch on one rank. It waits for the grant only on this rank itself, in a shared
  /// window and for `repair`; elsewhere operations wait for it, and a flush or a plain read proves
  /// it. The call that waits can throw `owner_died`, or `window_freed` for a closed part.
  [[nodiscard]] Epoch<T> lock(Rank rank, Lock mode, Deadline deadline = {}) {
    return lock(rank, mode, Promise::none, deadline);
  }
  /// With `no_check`, takes no lock. `repair` takes no promise.
  [[nodiscard]] Epoch<T> lock(Rank rank, Lock mode, Promise promises, Deadline deadline = {}) {
    return Epoch<T>(detail::lock(state_, rank, mode, promises, deadline));
  }
  /// Opens an epoch with a shared lock on every rank. It waits for all the grants under
  /// `in_rank_order` and in a shared window, and otherwise for none. Throws as `lock` does.
  [[nodiscard]] EpochAll<T> lock_all(Acquire acquire = Acquire::on_first_use,
                                     Deadline deadline = {}) {
    return EpochAll<T>(detail::lock_all(state_, acquire, Promise::none, deadline));
  }
  /// With `no_check`, takes no locks and never waits. Without it, this is `lock_all()`.
  [[nodiscard]] EpochAll<T> lock_all(Promise promises, Deadline deadline = {}) {
    return EpochAll<T>(detail::lock_all(state_, Acquire::on_first_use, promises, deadline));
  }

  /// Collective. The first fence, which waits as `FenceEpoch::fence` does, and takes the same
  /// promises. Throws `epoch_open` if this rank has a fence epoch open already.
  [[nodiscard]] FenceEpoch<T> fence(Promise promises = Promise::none, Deadline deadline = {}) {
    return FenceEpoch<T>(detail::first_fence(state_, promises, deadline));
  }

  // These two never block, and copy their list. Each throws `invalid_argument` for a rank named
  // twice, `epoch_open` for a second of its kind, and `group_broken` or a peer error once the ranks
  // are out of step.

  /// Opens this rank's part to `origins`, each of which answers with a `start`. Takes `no_store`,
  /// `no_put`, and `no_check` if those `start`s do.
  [[nodiscard]] ExposureEpoch post(std::span<const Rank> origins,
                                   Promise promises = Promise::none) {
    return {state_, detail::post(state_, origins, promises)};
  }
  /// Opens an epoch on `targets`, each of which answers with a `post`. Takes `no_check`.
  [[nodiscard]] AccessEpoch<T> start(std::span<const Rank> targets,
                                     Promise promises = Promise::none) {
    return AccessEpoch<T>(detail::start_access(state_, targets, promises));
  }

  /// Waits for the earliest notification from `Target::put_notify` that matches, and takes it as a
  /// receive takes a message, wildcards included. Its values are then in this rank's memory.
  Status wait_notification(Rank source, Tag tag, Deadline deadline = {}) {
    return detail::notifications(state_).receive(source, tag, {}, deadline);
  }
  /// Likewise, but the caller waits for the request, which borrows nothing.
  [[nodiscard]] Request notification_request(Rank source, Tag tag) {
    return detail::notifications(state_).receive_async(source, tag, {});
  }

  /// Applies what has arrived and orders it with this thread's loads and stores of the window's
  /// memory. Call it in a loop that watches that memory. Throws an earlier epoch's failure.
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
