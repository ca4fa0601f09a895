// What can be chosen for each window.
#pragma once

#include <cstddef>
#include <optional>

namespace oriel {

/// A field left unset takes the node's default, from `Options::window` or `ORIEL_WINDOW`. Ranks
/// must agree on `no_locks`, `word_atomics` and `receive_buffers`.
struct WindowOptions {
  /// Refuses `lock` and `lock_all`. Default false.
  std::optional<bool> no_locks{};
  /// Whether one epoch's atomics reach a target in order. Without it, small ones pass large ones.
  /// Default true.
  std::optional<bool> accumulate_ordering{};
  /// Applies atomics with the CPU's or the RDMA device's own, element by element, and not under a
  /// lock. Single elements get faster and arrays slower. Unless the path is `hardware`, the owner
  /// may use `std::atomic_ref` on its part. It is fixed once the window is made. Default false.
  std::optional<bool> word_atomics{};
  /// How many bytes of small operations gather before they leave for a target that is not mapped,
  /// from 0 (each leaves at once) to 65,536. A frame's size limits it too. Default 1,440.
  std::optional<std::size_t> coalescing_size{};
  /// How many buffers of `eager_limit` bytes a target gives each epoch that waits for its lock,
  /// from 1 to 1,024. The origin waits once they are full. Default 2.
  std::optional<std::size_t> receive_buffers{};
  /// The bytes from one index to the next in this rank's part, from 1 to 2^32 - 1. It is fixed once
  /// the window is made. The default is always the size of an element, whatever the node's.
  std::optional<std::size_t> displacement_unit{};
};

}  // namespace oriel
