#include "collective/reduction.hpp"

#include <algorithm>
#include <cstdint>
#include <type_traits>

namespace oriel::collective {
namespace {

template <class T, class Combine>
void combine(std::byte* __restrict target, Bytes operands, Combine combined) {
  const std::byte* __restrict source = operands.data();
  for (std::size_t at = 0; at < operands.size(); at += sizeof(T)) {
    T element;
    T operand;
    std::memcpy(&element, target + at, sizeof(T));
    std::memcpy(&operand, source + at, sizeof(T));
    element = static_cast<T>(combined(element, operand));
    std::memcpy(target + at, &element, sizeof(T));
  }
}

// Signed integers do their arithmetic as unsigned ones, which wrap; only their order differs.
template <class T, class Ordered = T>
void reduce_as(Reduction reduction, std::byte* target, Bytes operands) {
  using Wide = std::common_type_t<T, unsigned>;  // keeps small integers from promotion to int
  switch (reduction) {
    case Reduction::sum:
      return combine<T>(target, operands, [](Wide a, Wide b) { return a + b; });
    case Reduction::product:
      return combine<T>(target, operands, [](Wide a, Wide b) { return a * b; });
    case Reduction::min:
      return combine<Ordered>(target, operands,
                              [](Ordered a, Ordered b) { return std::min(a, b); });
    case Reduction::max:
      return combine<Ordered>(target, operands,
                              [](Ordered a, Ordered b) { return std::max(a, b); });
    case Reduction::replace:
      return copy_bytes(target, operands);
    default:
      break;
  }
  if constexpr (std::is_integral_v<T>) {
    switch (reduction) {
      case Reduction::bit_and:
        return combine<T>(target, operands, [](T a, T b) { return a & b; });
      case Reduction::bit_or:
        return combine<T>(target, operands, [](T a, T b) { return a | b; });
      case Reduction::bit_xor:
        return combine<T>(target, operands, [](T a, T b) { return a ^ b; });
      case Reduction::logical_and:
        return combine<T>(target, operands, [](T a, T b) { return a != 0 && b != 0; });
      case Reduction::logical_or:
        return combine<T>(target, operands, [](T a, T b) { return a != 0 || b != 0; });
      case Reduction::logical_xor:
        return combine<T>(target, operands, [](T a, T b) { return (a != 0) != (b != 0); });
      default:
        break;
    }
  }
}

}  // namespace

void reduce(Element element, Reduction reduction, std::byte* target, Bytes operands) noexcept {
  switch (element) {
    case Element::i8:
      return reduce_as<std::uint8_t, std::int8_t>(reduction, target, operands);
    case Element::u8:
      return reduce_as<std::uint8_t>(reduction, target, operands);
    case Element::i16:
      return reduce_as<std::uint16_t, std::int16_t>(reduction, target, operands);
    case Element::u16:
      return reduce_as<std::uint16_t>(reduction, target, operands);
    case Element::i32:
      return reduce_as<std::uint32_t, std::int32_t>(reduction, target, operands);
    case Element::u32:
      return reduce_as<std::uint32_t>(reduction, target, operands);
    case Element::i64:
      return reduce_as<std::uint64_t, std::int64_t>(reduction, target, operands);
    case Element::u64:
      return reduce_as<std::uint64_t>(reduction, target, operands);
    case Element::f32:
      return reduce_as<float>(reduction, target, operands);
    case Element::f64:
      return reduce_as<double>(reduction, target, operands);
  }
}

}  // namespace oriel::collective
