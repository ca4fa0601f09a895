// What each reduction does to one element, written so that a loop over it vectorises.
#pragma once

#include <cstddef>
#include <cstring>
#include <limits>
#include <oriel/types.hpp>
#include <type_traits>

namespace oriel::datatype {

template <class T>
[[gnu::always_inline]] inline T load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

/// Leaves out the padding of x87's `long double`, which would carry stack bytes to other ranks.
template <class T>
[[gnu::always_inline]] inline void store(std::byte* to, T value) {
  constexpr bool is_x87 = std::is_floating_point_v<T> && std::numeric_limits<T>::digits == 64;
  std::memcpy(to, &value, is_x87 ? 10 : sizeof(T));
}

/// A step for integers and real numbers. Only `min` and `max` may have a signed integer: the rest
/// use the unsigned one, which wraps.
template <class T, Reduction reduction>
struct ScalarStep {
  static constexpr std::size_t size = sizeof(T);

  [[gnu::always_inline]] static auto combined(T a, T b) {
    using enum Reduction;
    using Wide = std::common_type_t<T, unsigned>;  // keeps small integers from promotion to int
    if constexpr (reduction == sum) return Wide{a} + Wide{b};
    if constexpr (reduction == product) return Wide{a} * Wide{b};
    if constexpr (reduction == min) return b < a ? b : a;
    if constexpr (reduction == max) return b > a ? b : a;
    if constexpr (reduction == bit_and) return a & b;
    if constexpr (reduction == bit_or) return a | b;
    if constexpr (reduction == bit_xor) return a ^ b;
    if constexpr (reduction == logical_and) return (a != 0) & (b != 0);
    if constexpr (reduction == logical_or) return (a | b) != 0;
    if constexpr (reduction == logical_xor) return (a != 0) != (b != 0);
  }

  [[gnu::always_inline]] static void apply(std::byte* target, const std::byte* operand) {
    store(target, static_cast<T>(combined(load<T>(target), load<T>(operand))));
  }
};

/// The textbook product, without `std::complex`'s slow recovery of infinities.
template <class T>
struct ComplexProductStep {
  static constexpr std::size_t size = 2 * sizeof(T);

  [[gnu::always_inline]] static void apply(std::byte* target, const std::byte* operand) {
    const T a = load<T>(target);
    const T b = load<T>(target + sizeof(T));
    const T c = load<T>(operand);
    const T d = load<T>(operand + sizeof(T));
    store<T>(target, a * c - b * d);
    store<T>(target + sizeof(T), a * d + b * c);
  }
};

template <class Pair, Reduction reduction>
struct LocatedStep {
  using V = decltype(Pair::value);
  using Index = decltype(Pair::index);
  static constexpr std::size_t size = sizeof(Pair);
  static constexpr std::size_t index_at = offsetof(Pair, index);

  [[gnu::always_inline]] static void apply(std::byte* target, const std::byte* operand) {
    const V held = load<V>(target);
    const V offered = load<V>(operand);
    const auto index = load<Index>(operand + index_at);
    const bool is_better = reduction == Reduction::min_loc ? offered < held : offered > held;
    if (is_better || (offered == held && index < load<Index>(target + index_at))) {
      store(target, offered);
      store(target + index_at, index);
    }
  }
};

}  // namespace oriel::datatype
