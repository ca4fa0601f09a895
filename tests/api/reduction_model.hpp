// A serial model of the reductions, and operands that exercise them.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <vector>

#include "harness.hpp"

namespace oriel::test {

/// The reductions that `allreduce` takes for `T`. Windows also take `replace` and `no_op`.
template <Number T>
std::vector<Reduction> combining_reductions() {
  using enum Reduction;
  if (std::floating_point<T>) return {sum, product, min, max};
  return {sum, product, min, max, bit_and, bit_or, bit_xor, logical_and, logical_or, logical_xor};
}

template <Number T>
T reduced(T element, T operand, Reduction reduction) {
  using enum Reduction;
  if (reduction == min) return std::min(element, operand);
  if (reduction == max) return std::max(element, operand);
  if (reduction == replace) return operand;
  if (reduction == no_op) return element;
  if constexpr (std::floating_point<T>) {
    return reduction == sum ? element + operand : element * operand;
  } else {
    // Unsigned 64-bit arithmetic wraps as every narrower type must.
    const auto left = Word{static_cast<std::make_unsigned_t<T>>(element)};
    const auto right = Word{static_cast<std::make_unsigned_t<T>>(operand)};
    if (reduction == sum) return static_cast<T>(left + right);
    if (reduction == product) return static_cast<T>(left * right);
    if (reduction == bit_and) return static_cast<T>(left & right);
    if (reduction == bit_or) return static_cast<T>(left | right);
    if (reduction == bit_xor) return static_cast<T>(left ^ right);
    if (reduction == logical_and) return left != 0 && right != 0;
    if (reduction == logical_or) return left != 0 || right != 0;
    return (left != 0) != (right != 0);
  }
}

template <Number T>
std::vector<T> reduced(std::vector<T> elements, const std::vector<T>& operands,
                       Reduction reduction) {
  for (std::size_t i = 0; i < elements.size(); ++i) {
    elements[i] = reduced(elements[i], operands[i], reduction);
  }
  return elements;
}

/// More than a frame of values. Integers span their range, with many zeros for the logical
/// reductions. Floating-point values are small halves, which combine exactly in any order.
template <Number T>
std::vector<T> sample_values(Word seed) {
  std::vector<T> values(1531);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Word bits = scramble(seed, i);
    if constexpr (std::floating_point<T>) {
      values[i] = static_cast<T>(bits % 15) / 2 - 4;
    } else {
      values[i] = bits % 3 == 0 ? T{0} : static_cast<T>(bits);
    }
  }
  return values;
}

/// Calls `check(T{}, name)` for every element type.
template <class Check>
void for_each_number(Check check) {
  check(std::int8_t{}, "int8");
  check(std::uint8_t{}, "uint8");
  check(std::int16_t{}, "int16");
  check(std::uint16_t{}, "uint16");
  check(std::int32_t{}, "int32");
  check(std::uint32_t{}, "uint32");
  check(std::int64_t{}, "int64");
  check(std::uint64_t{}, "uint64");
  check(float{}, "float");
  check(double{}, "double");
}

/// Kept out of the templates that call it, which would each compile a copy of the assertion.
inline void expect_as_modelled(bool agrees, const char* type, Reduction reduction,
                               const char* what) {
  EXPECT_TRUE(agrees) << what << " of " << type << " under reduction "
                      << static_cast<int>(reduction);
}

}  // namespace oriel::test
