// What the handle of a window points to.
#pragma once

#include "api/c/epochs.hpp"
#include "api/c/groups.hpp"

/// Inline code takes the handle for a pointer to the base.
struct oriel_window : oriel_detail_window {
  oriel_window(const oriel::detail::MadeWindow& made, const oriel_node& node, int rank_count)
      : oriel_detail_window{},
        state(made.state),
        base(made.base),
        node_alive(node.is_alive),
        epochs(made.state, rank_count, *this) {
    has_node = node_alive.get();
  }

  oriel::detail::WindowState* state;
  void* base;
  oriel::c::NodeAlive node_alive;
  oriel::c::Epochs epochs;
};

namespace oriel::c {

[[noreturn]] void refuse_freed_node();

/// Throws `invalid_argument` for null, and `window_freed` once the node has gone.
inline oriel_window& window_of(oriel_window* window) {
  if (!*required(window, "the window").has_node) refuse_freed_node();
  return *window;
}

/// The epoch that covers an operation on `rank`. Throws as `window_of` does, or `invalid_rank` or
/// `no_epoch`.
[[gnu::always_inline]] inline Epochs::Name epoch_covering(oriel_window* window, int rank) {
  const oriel_detail_name found = oriel_detail_find(window, rank);
  if (found.state == nullptr) window_of(window).epochs.refuse_access(rank);
  return name_of(found, rank);
}

}  // namespace oriel::c
