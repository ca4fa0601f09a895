// A fused multiply-add rounds once and not twice, so ranks on different CPUs would disagree.
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#else
#pragma GCC optimize("fp-contract=off")
// A kernel's loop runs at half the speed if it happens to lie across two cache lines.
#pragma GCC optimize("align-loops=32")
#endif

#include "datatype/reduction.hpp"

#include <atomic>
#include <cassert>
#include <cstring>
#include <limits>
#include <type_traits>

namespace oriel::datatype {
namespace {

constexpr std::size_t cache_line = 64;
/// Below this, splitting off the ends costs more than wide vectors save.
constexpr std::size_t shortest_wide = 4 * cache_line;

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

/// A step is what a reduction does to one element, written so that a loop over it vectorises. This
/// one is for integers and real numbers. Only `min` and `max` may have a signed integer: the rest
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

using Kernel = void (*)(std::byte* target, const std::byte* operands, std::size_t size) noexcept;

template <class Step>
[[gnu::always_inline]] inline void sweep(std::byte* __restrict target,
                                         const std::byte* __restrict operands, std::size_t size) {
  for (std::size_t at = 0; at < size / Step::size; ++at) {
    Step::apply(target + at * Step::size, operands + at * Step::size);
  }
}

template <class Step>
void baseline(std::byte* __restrict target, const std::byte* __restrict operands,
              std::size_t size) noexcept {
  if (size == Step::size) return Step::apply(target, operands);
  sweep<Step>(target, operands, size);
}

void replace_all(std::byte* target, const std::byte* operands, std::size_t size) noexcept {
  copy_bytes(target, {operands, size});
}

void keep_all(std::byte*, const std::byte*, std::size_t) noexcept {}

/// One reduction of one element type, by `InstructionSet`. All but the first take whole cache
/// lines only, which spares each a loop for the remainder, and are null where they would not help.
using Kernels = std::array<Kernel, 3>;

#ifdef __x86_64__

template <class Step>
[[gnu::target("avx2")]] void avx2(std::byte* __restrict target,
                                  const std::byte* __restrict operands, std::size_t size) noexcept {
  sweep<Step>(target, operands, size / cache_line * cache_line);
}

template <class Step>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl")]] void avx512(
    std::byte* __restrict target, const std::byte* __restrict operands, std::size_t size) noexcept {
  sweep<Step>(target, operands, size / cache_line * cache_line);
}

template <class Step>
constexpr Kernels vectorised = {baseline<Step>, avx2<Step>, avx512<Step>};

// AVX-512 brings fused instructions with it, which GCC 12 uses here even when told not to.
template <class T>
constexpr Kernels vectorised<ComplexProductStep<T>> = {
    baseline<ComplexProductStep<T>>, avx2<ComplexProductStep<T>>, avx2<ComplexProductStep<T>>};

InstructionSet detect_instruction_set() noexcept {
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2")) return InstructionSet::baseline;
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return has_avx512 ? InstructionSet::avx512 : InstructionSet::avx2;
}

#else

template <class Step>
constexpr Kernels vectorised = {baseline<Step>};

InstructionSet detect_instruction_set() noexcept { return InstructionSet::baseline; }

#endif

/// Until its initialiser has run it is zero, the baseline, which gives the same results.
const InstructionSet widest = detect_instruction_set();

template <class T, class Step>
constexpr Kernels kernels_over() {
  if constexpr (std::is_same_v<T, long double>) {
    return {baseline<Step>};
  } else {
    return vectorised<Step>;
  }
}

class KernelTable {
 public:
  constexpr KernelTable();

  [[nodiscard]] const Kernels& find(Element element, Reduction reduction) const noexcept {
    assert(supports(element, reduction));
    return rows_[std::size_t(element)][std::size_t(reduction)];
  }

 private:
  template <class T>
  constexpr void add(Reduction reduction, const Kernels& kernels) {
    rows_[std::size_t(detail::element_of<T>())][std::size_t(reduction)] = kernels;
  }

  /// Adds these reductions for `T`, which they treat as an array of `As`.
  template <class T, class As, Reduction... reductions>
  constexpr void add_scalar() {
    (add<T>(reductions, kernels_over<As, ScalarStep<As, reductions>>()), ...);
  }

  template <class Unsigned, class Signed = std::make_signed_t<Unsigned>>
  constexpr void add_integers() {
    using enum Reduction;
    add_scalar<Unsigned, Unsigned, sum, product, min, max, bit_and, bit_or, bit_xor, logical_and,
               logical_or, logical_xor>();
    rows_[std::size_t(detail::element_of<Signed>())] =
        rows_[std::size_t(detail::element_of<Unsigned>())];
    add_scalar<Signed, Signed, min, max>();
  }

  template <class T>
  constexpr void add_floating() {
    using enum Reduction;
    add_scalar<T, T, sum, product, min, max>();
    add_scalar<std::complex<T>, T, sum>();
    add<std::complex<T>>(product, kernels_over<T, ComplexProductStep<T>>());
  }

  template <class... Pair>
  constexpr void add_located() {
    using enum Reduction;
    (add<Pair>(min_loc, {baseline<LocatedStep<Pair, min_loc>>}), ...);
    (add<Pair>(max_loc, {baseline<LocatedStep<Pair, max_loc>>}), ...);
  }

  std::array<std::array<Kernels, reduction_count>, element_count> rows_{};
};

constexpr KernelTable::KernelTable() {
  using enum Reduction;
  add_integers<std::uint8_t>();
  add_integers<std::uint16_t>();
  add_integers<std::uint32_t>();
  add_integers<std::uint64_t>();
  add_floating<float>();
  add_floating<double>();
  add_floating<long double>();
  add_scalar<bool, std::uint8_t, logical_and, logical_or, logical_xor>();
  add_located<Located<short>, Located<int>, Located<long long>, Located<float>, Located<double>,
              Located<long double>, Located<float, float>, Located<double, double>>();
  for (auto& row : rows_) {
    row[std::size_t(replace)] = {replace_all};
    row[std::size_t(no_op)] = {keep_all};
  }
}

constexpr KernelTable table;

/// Gives the wide kernel the target's whole cache lines, since a store across two costs double.
[[gnu::noinline]] void reduce_by_lines(Kernel narrow, Kernel wide, std::size_t element_size,
                                       std::byte* target, Bytes operands) noexcept {
  const std::size_t to_line = -reinterpret_cast<std::uintptr_t>(target) % cache_line;
  const std::size_t head = to_line & -element_size;
  const std::size_t tail = head + (operands.size() - head) / cache_line * cache_line;
  if (head != 0) narrow(target, operands.data(), head);
  wide(target + head, operands.data() + head, tail - head);
  if (tail != operands.size()) narrow(target + tail, &operands[tail], operands.size() - tail);
}

template <class Word>
Word reduce_word(Element element, Reduction reduction, std::atomic_ref<Word> word, Word operand) {
  if (reduction == Reduction::replace) return word.exchange(operand);
  if (reduction == Reduction::sum && is_integer(element)) return word.fetch_add(operand);
  const Kernel combine = table.find(element, reduction)[0];
  for (Word seen = word.load(std::memory_order_relaxed);;) {
    Word result = seen;
    combine(reinterpret_cast<std::byte*>(&result), reinterpret_cast<const std::byte*>(&operand),
            sizeof(Word));
    if (word.compare_exchange_weak(seen, result)) return seen;
  }
}

/// Bitwise reductions are single atomic instructions only when the old value is not needed.
template <class Word>
void update_word(Element element, Reduction reduction, std::atomic_ref<Word> word, Word operand) {
  switch (reduction) {
    case Reduction::bit_and:
      word.fetch_and(operand);
      break;
    case Reduction::bit_or:
      word.fetch_or(operand);
      break;
    case Reduction::bit_xor:
      word.fetch_xor(operand);
      break;
    default:
      reduce_word(element, reduction, word, operand);
  }
}

template <class Word>
std::atomic_ref<Word> word_at(std::byte* target) {
  assert(reinterpret_cast<std::uintptr_t>(target) % sizeof(Word) == 0);
  return std::atomic_ref(*reinterpret_cast<Word*>(target));
}

/// Calls `use` with a zero of the unsigned type that has `size` bytes.
template <class Use>
void with_word_of(std::size_t size, Use use) {
  if (size == 8) return use(std::uint64_t{});
  if (size == 4) return use(std::uint32_t{});
  if (size == 2) return use(std::uint16_t{});
  assert(size == 1);
  use(std::uint8_t{});
}

/// The greatest value of `T` for a minimum, and else the least.
template <class T>
T worst_for(bool is_minimum) {
  using Limits = std::numeric_limits<T>;
  if constexpr (Limits::has_infinity) return is_minimum ? Limits::infinity() : -Limits::infinity();
  return is_minimum ? Limits::max() : Limits::lowest();
}

/// `to` is zeroed.
template <class T>
void store_identity(Reduction reduction, std::byte* to) {
  using enum Reduction;
  if constexpr (detail::Pair<T>) {
    store(to, worst_for<decltype(T::value)>(reduction == min_loc));
    store(to + offsetof(T, index), worst_for<decltype(T::index)>(true));
  } else if constexpr (detail::Complex<T>) {
    store_identity<typename T::value_type>(reduction, to);
  } else if (reduction == min || reduction == max) {
    store(to, worst_for<T>(reduction == min));
  } else if (reduction == product || reduction == logical_and) {
    store(to, T{1});
  } else if (reduction == bit_and) {
    std::memset(to, 0xff, sizeof(T));
  }
}

template <class... T>
void store_identity_among(Element element, Reduction reduction, std::byte* to) {
  ((element == detail::element_of<T>() ? store_identity<T>(reduction, to) : void()), ...);
}

}  // namespace

void fill_with_identity(Element element, Reduction reduction, MutableBytes elements) noexcept {
  std::array<std::byte, sizeof(Located<long double>)> identity{};
  store_identity_among<std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t,
                       std::uint32_t, std::int64_t, std::uint64_t, float, double, long double,
                       std::complex<float>, std::complex<double>, std::complex<long double>, bool,
                       Located<short>, Located<int>, Located<long long>, Located<float>,
                       Located<double>, Located<long double>, Located<float, float>,
                       Located<double, double>>(element, reduction, identity.data());
  const Bytes one = std::span(identity).first(size_of(element));
  for (std::size_t at = 0; at < elements.size(); at += one.size()) copy_bytes(&elements[at], one);
}

void make_boolean(Element element, MutableBytes elements) noexcept {
  with_word_of(size_of(element), [&]<class Word>(Word) {
    for (std::size_t at = 0; at < elements.size(); at += sizeof(Word)) {
      store<Word>(&elements[at], load<Word>(&elements[at]) != 0);
    }
  });
}

InstructionSet widest_instruction_set() noexcept { return widest; }

void reduce_with(InstructionSet set, Element element, Reduction reduction, std::byte* target,
                 Bytes operands) noexcept {
  const Kernels& kernels = table.find(element, reduction);
  if (operands.size() < shortest_wide || kernels[std::size_t(set)] == nullptr) {
    return kernels[0](target, operands.data(), operands.size());
  }
  reduce_by_lines(kernels[0], kernels[std::size_t(set)], size_of(element), target, operands);
}

void reduce(Element element, Reduction reduction, std::byte* target, Bytes operands) noexcept {
  reduce_with(widest, element, reduction, target, operands);
}

void reduce_atomically(Element element, Reduction reduction, std::byte* target,
                       const std::byte* operands, std::size_t size, std::byte* before) noexcept {
  with_word_of(size_of(element), [&]<class Word>(Word) {
    for (std::size_t at = 0; at < size; at += sizeof(Word)) {
      const std::atomic_ref<Word> word = word_at<Word>(target + at);
      if (reduction == Reduction::no_op) {
        if (before != nullptr) store(before + at, word.load());
      } else if (before != nullptr) {
        store(before + at, reduce_word(element, reduction, word, load<Word>(operands + at)));
      } else {
        update_word(element, reduction, word, load<Word>(operands + at));
      }
    }
  });
}

void compare_swap_atomically(std::size_t size, std::byte* target,
                             const std::byte* expected_then_desired, std::byte* before) noexcept {
  with_word_of(size, [&]<class Word>(Word) {
    Word seen = load<Word>(expected_then_desired);
    word_at<Word>(target).compare_exchange_strong(seen,
                                                  load<Word>(expected_then_desired + sizeof(Word)));
    if (before != nullptr) store(before, seen);
  });
}

}  // namespace oriel::datatype
