// The C++ API, as the workloads use it.
#pragma once

#include <cstddef>
#include <oriel/oriel.hpp>

#include "bench/workload.hpp"

namespace oriel::bench {

/// The workloads are written against these types. Every other interface has the same members, and
/// its types imitate the calls of these that the workloads make, inline and with no further work.
struct CppInterface {
  using World = Group;
  using Window = oriel::Window<Word>;
  using Request = oriel::Request;

  /// Whether it has collectives, and windows with active-target epochs.
  static constexpr bool has_collectives = true;

  /// Collective. A window over `memory`, or an allocated one as long.
  static Window make_window(World& world, Flavour flavour, Words memory) {
    return flavour == Flavour::created ? Window::create(world, memory)
                                       : Window::allocate(world, memory.size());
  }
  static Layout make_layout(Strided shape) {
    return Layout::strided<Word>(shape.blocks, shape.length, shape.stride);
  }
};

}  // namespace oriel::bench
