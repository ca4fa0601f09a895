// The small value types that the whole API shares. Nothing here blocks or fails.
#pragma once

#include <chrono>
#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <span>
#include <type_traits>

namespace oriel {

/// A process's place in a group, from 0 to the group's size less one.
using Rank = int;
/// A message's label. Every value but `any_tag` can be sent.
using Tag = std::uint64_t;

inline constexpr Rank any_source = -1;
inline constexpr Tag any_tag = ~Tag{0};

/// The largest message that is sent without waiting for its receive, and the largest transfer that
/// the `try_` forms accept, in bytes.
inline constexpr std::size_t eager_limit = 8192;

/// Describes a message.
struct Status {
  Rank source = any_source;
  Tag tag = any_tag;
  std::size_t bytes = 0;  ///< As sent, even where the buffer was smaller.
  /// On a server, the client that sent it. Unlike a rank, this number is never given to another
  /// client. It is 0 for any other message.
  std::uint64_t client = 0;
};

/// When a wait gives up: at a point in time, after a duration from now, or, by default, never. The
/// call then gives `timed_out`, unless it says otherwise.
class Deadline {
 public:
  using Clock = std::chrono::steady_clock;

  constexpr Deadline() noexcept = default;
  constexpr Deadline(Clock::time_point when) noexcept : when_(when) {}
  /// Counts from now, not from the call that takes it. A century or more means never.
  template <class Rep, class Period>
  Deadline(std::chrono::duration<Rep, Period> from_now) noexcept {
    using Seconds = std::chrono::duration<double>;
    constexpr Seconds century = std::chrono::years(100);  // well short of the clock's overflow
    if (Seconds(from_now) <= Seconds::zero()) {
      when_ = Clock::time_point::min();
    } else if (Seconds(from_now) < century) {
      when_ = Clock::now() + std::chrono::ceil<Clock::duration>(from_now);
    }
  }

  /// A deadline that has passed already: look once, and do not wait.
  static constexpr Deadline immediate() noexcept { return Clock::time_point::min(); }

  /// The clock's last moment stands for never.
  [[nodiscard]] constexpr Clock::time_point when() const noexcept { return when_; }

 private:
  Clock::time_point when_ = Clock::time_point::max();
};

/// Contiguous, trivially copyable elements that outlive the expression naming them: a span, a
/// string view, or a named array, vector or string.
template <class R>
concept Memory = std::ranges::contiguous_range<R> && std::ranges::sized_range<R> &&
    std::ranges::borrowed_range<R> && std::is_trivially_copyable_v<std::ranges::range_value_t<R>>;

/// `Memory` that Oriel may write.
template <class R>
concept WritableMemory =
    Memory<R> && !std::is_const_v<std::remove_reference_t<std::ranges::range_reference_t<R>>>;

/// A view of the caller's memory, to be read. Converts from any `Memory`; `{}` is empty. It owns
/// nothing: the call that takes it says how long the memory is borrowed.
class ConstBuffer {
 public:
  constexpr ConstBuffer() noexcept = default;
  template <Memory R>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): the concept excludes this class
  ConstBuffer(R&& memory) noexcept
      : bytes_(std::as_bytes(std::span(std::ranges::data(memory), std::ranges::size(memory)))) {}

  [[nodiscard]] constexpr std::span<const std::byte> bytes() const noexcept { return bytes_; }

 private:
  std::span<const std::byte> bytes_;
};

/// Likewise, to be written. Converts from any `WritableMemory`; `{}` is empty.
class Buffer {
 public:
  constexpr Buffer() noexcept = default;
  template <WritableMemory R>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): the concept excludes this class
  Buffer(R&& memory) noexcept
      : bytes_(std::as_writable_bytes(
            std::span(std::ranges::data(memory), std::ranges::size(memory)))) {}

  [[nodiscard]] constexpr std::span<std::byte> bytes() const noexcept { return bytes_; }

 private:
  std::span<std::byte> bytes_;
};

/// How an element is combined with an operand. Integers take all but `min_loc` and `max_loc`, and
/// wrap around; floating-point types take the first four, complex ones the first two, and `bool`
/// the logical ones, which give 0 or 1. Every type takes `replace` and `no_op`.
enum class Reduction : std::uint8_t {
  sum,
  product,
  min,
  max,
  bit_and,
  bit_or,
  bit_xor,
  logical_and,
  logical_or,
  logical_xor,
  replace,  ///< The operand is stored: an atomic write or swap.
  no_op,    ///< The element is kept: an atomic read.
  min_loc,  ///< Of two `Located`, the one with the lesser value; on a tie, the lower index.
  max_loc,  ///< Likewise, the one with the greater value.
};

/// A value and where it came from, for `min_loc` and `max_loc`. It is laid out as MPI's pairs are.
/// In Fortran's pairs, `Located<float, float>` and `Located<double, double>`, the index is real
/// too.
template <class V, class Index = int>
struct Located {
  V value;
  Index index;

  friend bool operator==(const Located&, const Located&) = default;
};
template <class V>
Located(V, int) -> Located<V>;

namespace detail {

template <class T, class... Choices>
concept OneOf = (std::same_as<T, Choices> || ...);

template <class T>
concept Real = OneOf<T, float, double, long double>;

template <class T>
concept Complex = OneOf<T, std::complex<float>, std::complex<double>, std::complex<long double>>;

template <class T>
concept Pair =
    OneOf<T, Located<short>, Located<int>, Located<long>, Located<long long>, Located<float>,
          Located<double>, Located<long double>, Located<float, float>, Located<double, double>>;

}  // namespace detail

/// The element types that reductions work on: `bool`, integers of up to 8 bytes, the three
/// floating-point types and their `std::complex`, and `Located` of those three and of `short`,
/// `int`, `long` and `long long`, and the two whose index is real.
template <class T>
concept Number = (std::integral<T> && sizeof(T) <= sizeof(std::uint64_t)) || detail::Real<T> ||
                 detail::Complex<T> || detail::Pair<T>;

/// Any number of epochs may hold a shared lock together; an exclusive lock has one holder.
enum class Lock : std::uint8_t {
  shared,
  exclusive,
  /// Exclusive, and granted in spite of `owner_died`. Its unlock clears that,
  /// unless an exception is unwinding.
  repair,
};

/// What a named window's clients may do. Its server may do anything.
enum class Rights : std::uint8_t { read_write, read_only };

/// How a window's operations reach a rank's part.
enum class Path : std::uint8_t {
  mapped,    ///< With the caller's own loads and stores.
  hardware,  ///< By RDMA, without the target's CPU.
  software,  ///< As records that the target's engine applies.
};

/// When `lock_all` takes each rank's lock.
enum class Acquire : std::uint8_t {
  on_first_use,  ///< Ranks that the epoch never touches cost nothing.
  in_rank_order  ///< All before it returns: for programs that also nest exclusive locks.
};

/// Promises about one synchronisation, which may let Oriel skip work. Combine them with `|`.
enum class Promise : unsigned {
  none = 0,
  no_check = 1,    ///< No conflicting lock is held or asked for; or the matching post has returned.
  no_store = 2,    ///< This rank has not written its part since the last synchronisation.
  no_put = 4,      ///< Nobody will write this rank's part before the next one.
  no_precede = 8,  ///< The fence completes no operations. All ranks promise this, or none.
  no_succeed = 16,  ///< No operations follow the fence. All ranks promise this, or none.
};

constexpr Promise operator|(Promise a, Promise b) noexcept {
  return static_cast<Promise>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}

// Nothing in `detail` is for programs to use; it may change with the soname.
namespace detail {

struct NodeState;

/// Integers are numbered by 2 * log2(size), plus 1 if unsigned. The numbers go on the wire.
enum class Element : std::uint8_t {
  i8,
  u8,
  i16,
  u16,
  i32,
  u32,
  i64,
  u64,
  f32,
  f64,
  long_double,
  complex_f32,
  complex_f64,
  complex_long_double,
  boolean,
  located_i16,
  located_i32,
  located_i64,
  located_f32,
  located_f64,
  located_long_double,
  located_f32_f32,
  located_f64_f64,
};

/// `first` for `float`, and the two after it for `double` and `long double`.
template <Real T>
consteval Element by_precision(Element first) {
  const int step = std::same_as<T, float> ? 0 : std::same_as<T, double> ? 1 : 2;
  return static_cast<Element>(static_cast<int>(first) + step);
}

template <Number T>
consteval Element element_of() {
  if constexpr (std::same_as<std::remove_cv_t<T>, bool>) {
    return Element::boolean;
  } else if constexpr (std::integral<T>) {
    return static_cast<Element>(2 * __builtin_ctz(sizeof(T)) + (std::is_signed_v<T> ? 0 : 1));
  } else if constexpr (Real<T>) {
    return by_precision<T>(Element::f32);
  } else if constexpr (Complex<T>) {
    return by_precision<typename T::value_type>(Element::complex_f32);
  } else if constexpr (Real<decltype(T::index)>) {
    return by_precision<decltype(T::index)>(Element::located_f32_f32);
  } else if constexpr (Real<decltype(T::value)>) {
    return by_precision<decltype(T::value)>(Element::located_f32);
  } else {
    constexpr std::size_t size = sizeof(T::value);
    return size == 2   ? Element::located_i16
           : size == 4 ? Element::located_i32
                       : Element::located_i64;
  }
}

}  // namespace detail
}  // namespace oriel
