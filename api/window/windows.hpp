// A node's windows and epochs. A member needs the engine unless it is marked as constant.
#pragma once

#include <atomic>
#include <exception>
#include <optional>
#include <oriel/oriel.hpp>
#include <string>

#include "pools/object_pool.hpp"
#include "rma/origin/epoch.hpp"
#include "rma/setup/local_window.hpp"

namespace oriel::detail {

/// It lasts until its window has been freed and all of its epochs have finished.
struct WindowState : rma::LocalWindow {
  // Constant from when the window is made until it, or its node, has gone.
  NodeState* node = nullptr;
  /// The window's own, so that no other collective or message can mix with its traffic. A named
  /// window has no collectives, and only borrows the world.
  Group group;
  std::size_t number = 0;  ///< From 1, in the order in which this rank made them.
  int exceptions_at_start = std::uncaught_exceptions();

  std::size_t open_epochs = 0;  ///< Including an exposure epoch.
  bool is_changing = false;     ///< Its options are being set, so no epoch may begin.
  bool is_fenced = false;
  bool is_freed = false;
  std::optional<Error> unreported;  ///< From an epoch's destructor.
  bool repeats_failure = false;     ///< Whether a call on that epoch had thrown the same.
  base::ListHook hook;
};

struct EpochState : rma::Epoch {
  enum class Kind : std::uint8_t { locked, fenced, started };

  NodeState* node = nullptr;  ///< Constant once set.

  // Constant while the epoch is open.
  WindowState* owner = nullptr;
  Kind kind = Kind::locked;
  int exceptions_at_start = 0;

  std::atomic<bool> timed_out = false;   ///< With no flush since, so the destructor does not wait.
  std::atomic<Errc> reported = success;  ///< The latest failure of a call on it.
  std::atomic<bool> is_in_destructor = false;
};

class Windows {
 public:
  explicit Windows(const WindowOptions& options) : defaults(options) {}

  void add(WindowState& window) noexcept { open_.push_back(window); }
  /// Numbers a window whose set-up has succeeded, so that messages count as the program does.
  void give_number(WindowState& window) noexcept { window.number = ++made_; }
  /// Stops serving this rank's part, and destroys the state as soon as nothing uses it.
  void close(WindowState& window);
  /// Destroys the closed windows whose epochs have finished.
  void sweep();
  /// For a rank that leaves with windows open: releases its locks in them and revokes their groups,
  /// so that no other rank waits for it, but goes on serving them. Returns a line of text that
  /// names them, or an empty string.
  std::string abandon_open();
  /// Detaches all windows from the node. The handles of open ones keep only their memory.
  void close_all();
  /// Throws `epoch_open` if any window has one.
  void check_no_epochs(const char* call) const;

  const WindowOptions defaults;
  pools::ObjectPool<EpochState> epochs;
  /// The first failure that was left in a window when it went, for the node to report.
  std::optional<Error> uncollected;

 private:
  base::List<WindowState, &WindowState::hook> open_;
  base::List<WindowState, &WindowState::hook> closed_;
  std::size_t made_ = 0;
};

[[noreturn]] void refuse_freed_window();
[[noreturn]] void refuse_part(const WindowState& window, const char* call, Rank rank);

/// Throws `window_freed` unless the window and its node are there.
inline WindowState& live(WindowState* window) {
  if (window == nullptr || window->node == nullptr) refuse_freed_window();
  return *window;
}

/// Throws `invalid_rank`.
inline void check_rank(const WindowState& window, Rank rank, const char* call) {
  if (static_cast<std::size_t>(rank) >= window.view.parts.size()) refuse_part(window, call, rank);
}
/// `live`, for a call that a named window lacks. Also throws `wrong_flavour`.
WindowState& live_in_group(WindowState* window, const char* call);
/// Throws `epoch_open`.
void check_no_epoch(const WindowState& window, const char* call);

[[noreturn]] void refuse_epoch(WindowState& window);
/// Throws `epoch_open`, or the failure that an earlier epoch's destructor has left.
inline void check_epoch_may_begin(WindowState& window) {
  if (window.is_changing || window.unreported) refuse_epoch(window);
}

}  // namespace oriel::detail
