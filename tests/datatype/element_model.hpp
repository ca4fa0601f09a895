// A typed, scalar model of each element, kept apart from the library's own arithmetic.
#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <oriel/types.hpp>
#include <random>
#include <vector>

namespace oriel::test {

using Random = std::mt19937_64;

template <class T>
std::vector<Reduction> reductions_of() {
  using enum Reduction;
  if (std::same_as<T, bool>) return {logical_and, logical_or, logical_xor, replace, no_op};
  if (std::floating_point<T>) return {sum, product, min, max, replace, no_op};
  if (detail::Complex<T>) return {sum, product, replace, no_op};
  if (detail::Pair<T>) return {replace, no_op, min_loc, max_loc};
  return {sum,     product,     min,        max,         bit_and, bit_or,
          bit_xor, logical_and, logical_or, logical_xor, replace, no_op};
}

/// Often zero, extreme or equal to another, since those are where reductions differ.
template <class T>
T drawn(Random& random) {
  using Limits = std::numeric_limits<T>;
  if constexpr (std::same_as<T, bool>) {
    return random() % 2 == 0;
  } else if constexpr (std::integral<T>) {
    const T special[] = {0, 0, 1, static_cast<T>(-1), Limits::min(), Limits::max()};
    return random() % 2 == 0 ? special[random() % 6] : static_cast<T>(random());
  } else if constexpr (std::floating_point<T>) {
    const T special[] = {
        0, -T{0}, 1, Limits::infinity(), Limits::quiet_NaN(), Limits::denorm_min()};
    if (random() % 4 == 0) return special[random() % 6];
    return static_cast<T>(static_cast<std::int64_t>(random())) / T{3e17F};
  } else if constexpr (detail::Complex<T>) {
    return {drawn<typename T::value_type>(random), drawn<typename T::value_type>(random)};
  } else {
    using V = decltype(T::value);
    return {random() % 2 == 0 ? V{1} : drawn<V>(random), drawn<decltype(T::index)>(random)};
  }
}

/// The volatile store rounds the product, so that nothing can fuse it with a sum.
template <class T>
T rounded_product(T a, T b) {
  const volatile T product = a * b;
  return product;
}

template <std::integral T>
T combined(T a, T b, Reduction reduction) {
  const auto x = static_cast<unsigned long long>(a);  // NOLINT(bugprone-signed-char-misuse)
  const auto y = static_cast<unsigned long long>(b);  // NOLINT(bugprone-signed-char-misuse)
  using enum Reduction;
  if (reduction == min) return std::min(a, b);
  if (reduction == max) return std::max(a, b);
  if (reduction == logical_and) return x != 0 && y != 0;
  if (reduction == logical_or) return x != 0 || y != 0;
  if (reduction == logical_xor) return (x == 0) != (y == 0);
  if (reduction == bit_and) return static_cast<T>(x & y);
  if (reduction == bit_or) return static_cast<T>(x | y);
  if (reduction == bit_xor) return static_cast<T>(x ^ y);
  return static_cast<T>(reduction == sum ? x + y : x * y);
}

template <std::floating_point T>
T combined(T a, T b, Reduction reduction) {
  if (reduction == Reduction::min) return std::min(a, b);
  if (reduction == Reduction::max) return std::max(a, b);
  return reduction == Reduction::sum ? a + b : a * b;
}

template <class T>
std::complex<T> combined(std::complex<T> a, std::complex<T> b, Reduction reduction) {
  if (reduction == Reduction::sum) return a + b;
  return {rounded_product(a.real(), b.real()) - rounded_product(a.imag(), b.imag()),
          rounded_product(a.real(), b.imag()) + rounded_product(a.imag(), b.real())};
}

template <detail::Pair T>
T combined(T a, T b, Reduction reduction) {
  if (a.value == b.value) return b.index < a.index ? b : a;
  return (reduction == Reduction::min_loc ? b.value < a.value : a.value < b.value) ? b : a;
}

/// Equal to the bit, but for padding and for which NaN it is.
template <class T>
bool identical(const T& a, const T& b) {
  if constexpr (std::integral<T>) {
    return a == b;
  } else if constexpr (std::floating_point<T>) {
    return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
  } else if constexpr (detail::Complex<T>) {
    return identical(a.real(), b.real()) && identical(a.imag(), b.imag());
  } else {
    return identical(a.value, b.value) && identical(a.index, b.index);
  }
}

/// One element type with the type erased, so that each test is compiled once.
struct ElementModel {
  const char* name;
  detail::Element element;
  std::size_t size;
  std::vector<Reduction> reductions;
  void (*draw)(Random& random, std::byte* to);
  /// Whether `result` is what `reduction` makes of `before` and `operand`.
  bool (*accepts)(Reduction reduction, const std::byte* before, const std::byte* operand,
                  const std::byte* result);
};

template <class T>
T read(const std::byte* from) {
  T value;
  std::memcpy(static_cast<void*>(&value), from, sizeof(T));
  return value;
}

template <Number T>
ElementModel model_of(const char* name) {
  return {name,
          detail::element_of<T>(),
          sizeof(T),
          reductions_of<T>(),
          [](Random& random, std::byte* to) {
            const T value = drawn<T>(random);
            std::memcpy(to, &value, sizeof(T));
          },
          [](Reduction reduction, const std::byte* before, const std::byte* operand,
             const std::byte* result) {
            const T a = read<T>(before);
            const T b = read<T>(operand);
            if (reduction == Reduction::replace) return identical(b, read<T>(result));
            if (reduction == Reduction::no_op) return identical(a, read<T>(result));
            return identical(combined(a, b, reduction), read<T>(result));
          }};
}

inline std::vector<ElementModel> every_element() {
  return {model_of<std::int8_t>("i8"),
          model_of<std::uint8_t>("u8"),
          model_of<std::int16_t>("i16"),
          model_of<std::uint16_t>("u16"),
          model_of<std::int32_t>("i32"),
          model_of<std::uint32_t>("u32"),
          model_of<std::int64_t>("i64"),
          model_of<std::uint64_t>("u64"),
          model_of<float>("f32"),
          model_of<double>("f64"),
          model_of<long double>("long_double"),
          model_of<std::complex<float>>("complex_f32"),
          model_of<std::complex<double>>("complex_f64"),
          model_of<std::complex<long double>>("complex_long_double"),
          model_of<bool>("boolean"),
          model_of<Located<short>>("located_short"),
          model_of<Located<int>>("located_int"),
          model_of<Located<long>>("located_long"),
          model_of<Located<long long>>("located_long_long"),
          model_of<Located<float>>("located_f32"),
          model_of<Located<double>>("located_f64"),
          model_of<Located<long double>>("located_long_double"),
          model_of<Located<float, float>>("located_f32_f32"),
          model_of<Located<double, double>>("located_f64_f64")};
}

}  // namespace oriel::test
