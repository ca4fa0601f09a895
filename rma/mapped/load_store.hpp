// The mapped path: an operation done with the caller's own loads and stores.
#pragma once

#include <oriel/detail/window_calls.hpp>

#include "rma/target/atomics.hpp"

namespace oriel::rma {

using detail::Operation;

/// Does a checked operation at `target`, at once. Any thread may call it, without the engine.
void apply(const Operation& operation, const Typemaps& typemaps, std::byte* target,
           const Atomics& atomics) noexcept;

/// The same for an atomic on one contiguous 8-byte word.
inline void apply_to_word(const Operation& operation, std::byte* target,
                          const Atomics& atomics) noexcept {
  if (operation.kind == Operation::Kind::compare_swap) {
    return atomics.compare_swap(sizeof(std::uint64_t), target,
                                static_cast<const std::byte*>(operation.operand),
                                static_cast<std::byte*>(operation.result));
  }
  std::uint64_t operand = 0;
  std::uint64_t before = 0;
  const bool has_operand = operation.reduction != Reduction::no_op;
  if (has_operand) std::memcpy(&operand, operation.operand, sizeof operand);
  const bool counts = operation.reduction == Reduction::sum &&
                      (operation.element == Element::u64 || operation.element == Element::i64);
  if (counts && !atomics.by_word) {
    const RobustSpinLock guard(*atomics.spin_lock, atomics.process);
    std::memcpy(&before, target, sizeof before);
    operand += before;
    std::memcpy(target, &operand, sizeof operand);
  } else {
    atomics.combine(operation.element, operation.reduction, {target},
                    has_operand ? reinterpret_cast<const std::byte*>(&operand) : nullptr,
                    sizeof operand, reinterpret_cast<std::byte*>(&before));
  }
  if (operation.result != nullptr) std::memcpy(operation.result, &before, sizeof before);
}

}  // namespace oriel::rma
