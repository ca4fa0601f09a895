// A part's atomicity domain: the one way in which all of its atomics are applied.
#pragma once

#include <cstddef>

#include "rma/cursor.hpp"
#include "rma/lock/robust_spin_lock.hpp"
#include "rma/records.hpp"

namespace oriel::rma {

/// A part that one engine alone reaches needs nothing, since that engine does one thing at a time.
/// A mapped one has a spin lock. Under `word_atomics`, an aligned element of up to 8 bytes takes a
/// CPU atomic instead; its type and address decide that, so all who reach it decide alike.
struct Atomics {
  RobustSpinLock::Word* spin_lock = nullptr;
  LocalProcess process{};
  bool by_word = false;

  /// Combines `size` bytes at `target` with `operands`, which are null for `no_op`. The earlier
  /// values go to `before`, unless it is null. None of the three overlaps another.
  void combine(Element element, Reduction reduction, Cursor target, const std::byte* operands,
               std::size_t size, std::byte* before) const noexcept;
  void compare_swap(std::size_t size, std::byte* target, const std::byte* expected_then_desired,
                    std::byte* before) const noexcept;
};

}  // namespace oriel::rma
