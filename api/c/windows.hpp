// What the handle of a window points to.
#pragma once

#include "api/c/epochs.hpp"
#include "api/c/groups.hpp"

struct oriel_window {
  oriel_window(const oriel::detail::MadeWindow& made, const oriel_node& node, int ranks)
      : state(made.state), base(made.base), has_node(node.is_alive), epochs(made.state, ranks) {}

  oriel::detail::WindowState* state;
  void* base;
  oriel::c::NodeAlive has_node;
  oriel::c::Epochs epochs;
};

namespace oriel::c {

[[noreturn]] void refuse_freed_node();

/// Throws `invalid_argument` for null, and `window_freed` once the node has gone.
inline oriel_window& window_of(oriel_window* window) {
  if (!*required(window, "the window").has_node) refuse_freed_node();
  return *window;
}

/// The epoch that covers `rank`. It is empty if any check fails, and the general path then reports
/// the error.
[[gnu::always_inline]] inline Epochs::Name find_epoch(const oriel_window* window,
                                                      int rank) noexcept {
  return window != nullptr && *window->has_node ? window->epochs.find(rank) : Epochs::Name();
}

}  // namespace oriel::c
