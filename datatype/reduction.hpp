// Combines arrays element by element, for collectives and for accumulates.
#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <oriel/types.hpp>

#include "base/basics.hpp"

namespace oriel::datatype {

using detail::Element;

inline constexpr std::size_t element_count = std::size_t(Element::located_f64_f64) + 1;
inline constexpr std::size_t reduction_count = std::size_t(Reduction::max_loc) + 1;

struct ElementTraits {
  std::uint8_t size = 1;
  std::uint16_t reductions = 0;  ///< A bit for each `Reduction` that applies to it.
};

/// Indexed by `Element`. It has 256 rows, so that any byte from the wire is a valid index.
inline constexpr std::array<ElementTraits, 256> element_traits = [] {
  using enum Reduction;
  const auto bits = [](std::initializer_list<Reduction> reductions) {
    unsigned set = 0;
    for (const Reduction reduction : reductions) set |= 1U << static_cast<unsigned>(reduction);
    return set;
  };
  const unsigned arithmetic = bits({sum, product});
  const unsigned ordered = arithmetic | bits({min, max});
  const unsigned logical = bits({logical_and, logical_or, logical_xor});

  std::array<ElementTraits, 256> facts{};
  const auto describe = [&]<class... T>(unsigned reductions, T...) {
    const auto all = static_cast<std::uint16_t>(reductions | bits({replace, no_op}));
    ((facts[std::size_t(detail::element_of<T>())] = {sizeof(T), all}), ...);
  };
  describe(ordered | logical | bits({bit_and, bit_or, bit_xor}), std::int8_t{}, std::uint8_t{},
           std::int16_t{}, std::uint16_t{}, std::int32_t{}, std::uint32_t{}, std::int64_t{},
           std::uint64_t{});
  describe(ordered, 0.0F, 0.0, 0.0L);
  describe(arithmetic, std::complex<float>{}, std::complex<double>{}, std::complex<long double>{});
  describe(logical, false);
  describe(bits({min_loc, max_loc}), Located<short>{}, Located<int>{}, Located<long long>{},
           Located<float>{}, Located<double>{}, Located<long double>{}, Located<float, float>{},
           Located<double, double>{});
  return facts;
}();

/// Whether compare-swap takes it. As in C++, `bool` counts.
constexpr bool is_integer(Element element) noexcept {
  return element <= Element::u64 || element == Element::boolean;
}

/// 1 for values outside the enumeration.
constexpr std::size_t size_of(Element element) noexcept {
  return element_traits[std::size_t(element)].size;
}

/// Also false for values outside the enumerations, which a peer may send.
constexpr bool supports(Element element, Reduction reduction) noexcept {
  return std::size_t(reduction) < reduction_count &&
         (element_traits[std::size_t(element)].reductions >> std::size_t(reduction) & 1) != 0;
}

/// Whether its results are 0 or 1.
constexpr bool is_logical(Reduction reduction) noexcept {
  return reduction >= Reduction::logical_and && reduction <= Reduction::logical_xor;
}

/// Whether it is commutative, as a collective needs.
constexpr bool combines(Reduction reduction) noexcept {
  return reduction != Reduction::replace && reduction != Reduction::no_op;
}

/// Combines the elements at `target` with `operands`, which do not overlap them. Neither need be
/// aligned, and the reduction must be supported.
void reduce(Element element, Reduction reduction, std::byte* target, Bytes operands) noexcept;

/// The same for `size` bytes, with a CPU atomic for each element. The elements have at most 8 bytes
/// and `target` is aligned to their size. Their earlier values go to `before`, unless it is null.
/// `operands` may be null for `no_op`; it and `before` need not be aligned, and may be the same.
void reduce_atomically(Element element, Reduction reduction, std::byte* target,
                       const std::byte* operands, std::size_t size, std::byte* before) noexcept;

/// Compare-swap on one aligned integer of `size` bytes. `before` may be null.
void compare_swap_atomically(std::size_t size, std::byte* target,
                             const std::byte* expected_then_desired, std::byte* before) noexcept;

/// Gives each element the value that leaves any other as it is, such as 0 for a sum. The reduction
/// must be supported, and one that `combines`.
void fill_with_identity(Element element, Reduction reduction, MutableBytes elements) noexcept;
/// Turns each integer into 0 or 1, as a logical reduction does.
void make_boolean(Element element, MutableBytes elements) noexcept;

/// The vector widths that `reduce` is compiled for. On x86-64 the baseline is SSE.
enum class InstructionSet : std::uint8_t { baseline, avx2, avx512 };

/// The set that `reduce` uses. The CPU also has all narrower ones.
InstructionSet widest_instruction_set() noexcept;

/// `reduce` with a chosen set, which the CPU must have.
void reduce_with(InstructionSet set, Element element, Reduction reduction, std::byte* target,
                 Bytes operands) noexcept;

}  // namespace oriel::datatype
