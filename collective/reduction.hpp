// Combines arrays element by element, for allreduce and for accumulates.
#pragma once

#include <cstddef>
#include <oriel/types.hpp>

#include "pools/basics.hpp"

namespace oriel::collective {

using detail::Element;

constexpr bool is_integer(Element element) noexcept { return element <= Element::u64; }

constexpr std::size_t size_of(Element element) noexcept {
  if (is_integer(element)) return std::size_t{1} << (static_cast<unsigned>(element) / 2);
  return element == Element::f32 ? sizeof(float) : sizeof(double);
}

/// Also false for values outside the enumerations, as the wire may bring.
constexpr bool supports(Element element, Reduction reduction) noexcept {
  const bool integers_only = reduction >= Reduction::bit_and && reduction <= Reduction::logical_xor;
  return element <= Element::f64 && reduction <= Reduction::no_op &&
         (is_integer(element) || !integers_only);
}

/// Combines the elements at `target` with `operands`, which do not overlap them. Neither need be
/// aligned, and the reduction must be supported.
void reduce(Element element, Reduction reduction, std::byte* target, Bytes operands) noexcept;

}  // namespace oriel::collective
