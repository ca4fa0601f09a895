// Epochs: the spans of time in which a rank may read and write other ranks' windows.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <oriel/detail/window_calls.hpp>
#include <oriel/error.hpp>
#include <oriel/types.hpp>
#include <span>
#include <system_error>
#include <utility>

namespace oriel {

template <class T>
class Window;
template <class T>
class EpochAll;

/// One rank's part of a window, as an epoch sees it. Indices count elements. Copies are cheap, and
/// throw `no_epoch` once the epoch has ended.
///
/// - The plain calls are done with their buffers on return, and reads have their result.
/// - The `_async` calls borrow their buffers until a flush or the unlock.
/// - Both wait for room when the target is behind. The `try_` calls return `would_block` instead,
///   never throw, and refuse more than `eager_limit` bytes with `too_large`.
///
/// A write is sure to be in the target's memory only after `flush` or the unlock. Accumulates and
/// the other atomics are atomic for each element, and one epoch's reach a target in order; flush
/// between other accesses to one element.
///
/// `invalid_argument`, `invalid_rank`, `out_of_range`, `too_large` and `unsupported_reduction`
/// change nothing. After any other error the epoch has let go of all buffers that it borrowed for
/// this target: the writes that it had accepted still complete, whole, and reads are dropped, so
/// after such a loss its flushes fail too.
template <class T>
class Target {
  using Kind = detail::Operation::Kind;

 public:
  void put(std::size_t index, const T& value, Deadline deadline = {}) const {
    put(index, std::span(&value, 1), deadline);
  }
  void put(std::size_t index, std::span<const T> values, Deadline deadline = {}) const {
    detail::perform(name_, writing(index, values), deadline);
  }
  void put_async(std::size_t index, std::span<const T> values, Deadline deadline = {}) const {
    detail::start(name_, writing(index, values), deadline);
  }
  [[nodiscard]] std::error_code try_put(std::size_t index,
                                        std::span<const T> values) const noexcept {
    return detail::try_start(name_, writing(index, values));
  }

  [[nodiscard]] T get(std::size_t index, Deadline deadline = {}) const {
    T value;
    get(index, std::span(&value, 1), deadline);
    return value;
  }
  void get(std::size_t index, std::span<T> values, Deadline deadline = {}) const {
    detail::perform(name_, reading(index, values), deadline);
  }
  void get_async(std::size_t index, std::span<T> values, Deadline deadline = {}) const {
    detail::start(name_, reading(index, values), deadline);
  }
  [[nodiscard]] std::error_code try_get_async(std::size_t index,
                                              std::span<T> values) const noexcept {
    return detail::try_start(name_, reading(index, values));
  }

  /// Combines the target's elements with the operands.
  void accumulate(std::size_t index, const T& operand, Reduction reduction,
                  Deadline deadline = {}) const requires Number<T> {
    accumulate(index, std::span(&operand, 1), reduction, deadline);
  }
  void accumulate(std::size_t index, std::span<const T> operands, Reduction reduction,
                  Deadline deadline = {}) const requires Number<T> {
    detail::perform(name_, combining(index, operands, reduction), deadline);
  }
  void accumulate_async(std::size_t index, std::span<const T> operands, Reduction reduction,
                        Deadline deadline = {}) const requires Number<T> {
    detail::start(name_, combining(index, operands, reduction), deadline);
  }
  [[nodiscard]] std::error_code try_accumulate(
      std::size_t index, std::span<const T> operands,
      Reduction reduction) const noexcept requires Number<T> {
    return detail::try_start(name_, combining(index, operands, reduction));
  }

  /// Accumulates, and fetches what the elements held before. The spans have one length (or this
  /// throws `invalid_argument`), except that `no_op` needs no operands.
  void get_accumulate(std::size_t index, std::span<const T> operands, std::span<T> before,
                      Reduction reduction, Deadline deadline = {}) const requires Number<T> {
    detail::perform(name_, exchanging(index, operands, before, reduction), deadline);
  }
  void get_accumulate_async(std::size_t index, std::span<const T> operands, std::span<T> before,
                            Reduction reduction, Deadline deadline = {}) const requires Number<T> {
    detail::start(name_, exchanging(index, operands, before, reduction), deadline);
  }

  /// Combines one element with the operand, and returns what it held before.
  T fetch_op(std::size_t index, T operand, Reduction reduction,
             Deadline deadline = {}) const requires Number<T> {
    T before{};
    get_accumulate(index, {&operand, 1}, {&before, 1}, reduction, deadline);
    return before;
  }
  T fetch_add(std::size_t index, T operand, Deadline deadline = {}) const requires Number<T> {
    return fetch_op(index, operand, Reduction::sum, deadline);
  }
  /// Borrows `before` only.
  void fetch_op_async(std::size_t index, T operand, T& before, Reduction reduction,
                      Deadline deadline = {}) const requires Number<T> {
    get_accumulate_async(index, {&operand, 1}, {&before, 1}, reduction, deadline);
  }

  /// Stores `desired` if the element equals `expected`, and returns what it held before.
  T compare_swap(std::size_t index, T expected, T desired,
                 Deadline deadline = {}) const requires Number<T> && std::integral<T> {
    T before{};
    detail::perform(name_, swapping(index, {expected, desired}, before), deadline);
    return before;
  }
  /// Borrows `before` only.
  void compare_swap_async(std::size_t index, T expected, T desired, T& before,
                          Deadline deadline = {}) const requires Number<T> && std::integral<T> {
    detail::start(name_, swapping(index, {expected, desired}, before), deadline);
  }

  /// Waits until the lock is held and every earlier operation is complete at the target.
  void flush(Deadline deadline = {}) const {
    detail::flush(name_, detail::Reach::remote, deadline);
  }
  /// Waits until every borrowed buffer is free again and every read has its result.
  void flush_local(Deadline deadline = {}) const {
    detail::flush(name_, detail::Reach::local, deadline);
  }
  /// Starts a flush, and returns `would_block` until one has covered every earlier operation.
  [[nodiscard]] std::error_code try_flush() const noexcept { return detail::try_flush(name_); }

 protected:
  explicit Target(detail::EpochName name) noexcept : name_(name) {}

  detail::EpochName name_;

 private:
  friend class EpochAll<T>;

  static detail::Operation writing(std::size_t index, std::span<const T> values) noexcept {
    return {.index = index, .bytes = values.size_bytes(), .operand = values.data()};
  }
  static detail::Operation reading(std::size_t index, std::span<T> values) noexcept {
    return {
        .kind = Kind::get, .index = index, .bytes = values.size_bytes(), .result = values.data()};
  }
  static detail::Operation combining(std::size_t index, std::span<const T> operands,
                                     Reduction reduction) noexcept {
    return {Kind::accumulate,      detail::element_of<T>(), reduction, index,
            operands.size_bytes(), operands.data()};
  }
  static detail::Operation exchanging(std::size_t index, std::span<const T> operands,
                                      std::span<T> before, Reduction reduction) {
    if (operands.size() != before.size() && reduction != Reduction::no_op) {
      throw Error(Errc::invalid_argument,
                  "get_accumulate needs as many operands as results: pass spans of one length");
    }
    return {Kind::get_accumulate, detail::element_of<T>(), reduction,    index,
            before.size_bytes(),  operands.data(),         before.data()};
  }
  static detail::Operation swapping(std::size_t index, const std::array<T, 2>& values,
                                    T& before) noexcept {
    return {Kind::compare_swap,
            detail::element_of<T>(),
            Reduction::replace,
            index,
            sizeof(T),
            values.data(),
            &before};
  }
};

/// A lock on one rank's part of a window, and the operations that it allows.
///
/// Leaving its scope unlocks; a failure there is thrown by the window's next `lock`, `lock_all`,
/// `sync` or `free`. While an exception unwinds, or after a timeout, the destructor does not wait:
/// the epoch lets go of its buffers, and its writes and the unlock complete in the background.
template <class T>
class Epoch : public Target<T> {
 public:
  Epoch(Epoch&& other) noexcept : Target<T>(std::exchange(other.name_, {})) {}
  Epoch& operator=(Epoch&& other) noexcept {
    Epoch taken(std::move(other));
    std::swap(this->name_, taken.name_);
    return *this;
  }
  ~Epoch() {
    if (this->name_.state != nullptr) detail::drop_epoch(this->name_);
  }

  /// Completes everything at the target and releases the lock. The epoch ends even if this throws.
  void unlock(Deadline deadline = {}) { detail::unlock(std::exchange(this->name_, {}), deadline); }

 private:
  friend class Window<T>;

  explicit Epoch(detail::EpochName name) noexcept : Target<T>(name) {}
};

/// A shared lock on every rank's part of a window. It ends as an `Epoch` does. Its flushes and its
/// unlock cover the ranks that it has touched, and an error in them lets go of all their buffers.
template <class T>
class EpochAll : private Epoch<T> {
 public:
  /// The operations on one rank. They check `rank`; this does not.
  Target<T> operator[](Rank rank) const noexcept {
    const Rank one_rank = rank == detail::every_rank ? rank + 1 : rank;  // as wrong, but only one
    return Target<T>({this->name_.state, this->name_.serial, one_rank});
  }

  using Epoch<T>::flush;
  using Epoch<T>::flush_local;
  using Epoch<T>::try_flush;
  using Epoch<T>::unlock;

 private:
  friend class Window<T>;

  explicit EpochAll(Epoch<T> epoch) noexcept : Epoch<T>(std::move(epoch)) {}
};

}  // namespace oriel
