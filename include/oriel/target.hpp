// The operations on one rank's part of a window.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstring>
#include <oriel/detail/window_calls.hpp>
#include <oriel/error.hpp>
#include <oriel/operands.hpp>
#include <oriel/request.hpp>
#include <oriel/types.hpp>
#include <span>
#include <system_error>

namespace oriel {
template <class T>
class Targets;

/// One rank's part of a window, as an epoch sees it. Indices count the target's displacement units,
/// which by default are elements. Copies are cheap, own nothing, and throw `no_epoch` once the
/// epoch has ended. Any thread may use one, but not while another ends the epoch.
///
/// - The plain calls are done with their buffers on return, and reads have their result.
/// - The `_async` calls borrow their buffers until a flush or the epoch's end.
/// - The `_request` calls borrow them until then, or until their request is empty. Giving the
///   request up lets a write go on from a copy, and drops a read, and concerns no other operation.
/// - All of those wait for room when the target is behind, and may wait for its lock or its post.
///   The `try_` calls return `would_block` instead, and never throw. None is collective.
///
/// A write is sure to be in the target's memory only after `flush` or the epoch's end. Accumulates
/// and the other atomics are atomic for each element, and one epoch's reach a target in order. Once
/// a write's buffer is free, the epoch's later operations on that target see it. Nothing else is
/// ordered.
///
/// These errors change nothing:
///
/// - `invalid_rank`; `out_of_range` past the part's end; `too_large`, as the `try_` calls say.
/// - `invalid_argument` unless all sides cover as many bytes, each layout fits its buffer, and an
///   atomic's layout at the target keeps elements whole.
/// - `unsupported_reduction` for one that `T` lacks.
/// - `not_attached`, from the call that completes an access that a dynamic window does not hold:
///   see `Window::attach`.
///
/// The others are `timed_out`, a peer error (see `Errc`), `window_freed`, `owner_died`,
/// `read_only`, `out_of_memory`, and after `start` `group_broken`. They may come only from a later
/// operation, a flush or the epoch's end. The epoch has then let go of all buffers that it borrowed
/// for this target: the writes that it had accepted still complete, whole, and reads are dropped,
/// so after such a loss its flushes fail too.
template <class T>
class Target {
  using Kind = detail::Operation::Kind;
  using Source = Elements<const T>;
  using Sink = Elements<T>;

 public:
  /// Writes the target's elements. No form waits to hear that they have arrived.
  [[gnu::always_inline]] void put(std::size_t index, const T& value, Deadline deadline = {}) const {
    put(index, Source(&value, 1), deadline);
  }
  [[gnu::always_inline]] void put(At at, Source values, Deadline deadline = {}) const {
    if (!store(at, values)) detail::perform(name_, writing(at, values), deadline);
  }
  [[gnu::always_inline]] void put_async(At at, Source values, Deadline deadline = {}) const {
    if (!store(at, values)) detail::start(name_, writing(at, values), deadline);
  }
  [[nodiscard]] Request put_request(At at, Source values, Deadline deadline = {}) const {
    return detail::request(name_, writing(at, values), deadline);
  }
  /// Copies `values`, or refuses more than `eager_limit` bytes with `too_large`.
  [[nodiscard]] std::error_code try_put(std::size_t index,
                                        std::span<const T> values) const noexcept {
    if (values.size_bytes() <= eager_limit && store(index, values)) return {};
    return detail::try_start(name_, writing(index, values));
  }
  /// A plain put, then a notification that `Window::wait_notification` gets only once the values
  /// are in the target's memory. Waits until both have left, which may take a flush. Throws
  /// `invalid_argument` for `any_tag`, and `wrong_flavour` on a named window.
  void put_notify(At at, Source values, Tag tag, Deadline deadline = {}) const {
    detail::put_notify(name_, writing(at, values), tag, deadline);
  }

  /// Reads the target's elements. The plain forms wait for them.
  [[nodiscard, gnu::always_inline]] T get(std::size_t index, Deadline deadline = {}) const {
    T value;
    get(index, Sink(&value, 1), deadline);
    return value;
  }
  [[gnu::always_inline]] void get(At at, Sink values, Deadline deadline = {}) const {
    if (!load(at, values)) detail::perform(name_, reading(at, values), deadline);
  }
  [[gnu::always_inline]] void get_async(At at, Sink values, Deadline deadline = {}) const {
    if (!load(at, values)) detail::start(name_, reading(at, values), deadline);
  }
  [[nodiscard]] Request get_request(At at, Sink values, Deadline deadline = {}) const {
    return detail::request(name_, reading(at, values), deadline);
  }
  /// Borrows `values` as `get_async` does, or refuses more than `eager_limit` bytes with
  /// `too_large`.
  [[nodiscard]] std::error_code try_get_async(std::size_t index,
                                              std::span<T> values) const noexcept {
    if (values.size_bytes() <= eager_limit && load(index, values)) return {};
    return detail::try_start(name_, reading(index, values));
  }

  /// Combines the target's elements with the operands. No form waits to hear that it is done.
  void accumulate(std::size_t index, const T& operand, Reduction reduction,
                  Deadline deadline = {}) const requires Number<T> {
    accumulate(index, Source(&operand, 1), reduction, deadline);
  }
  void accumulate(At at, Source operands, Reduction reduction,
                  Deadline deadline = {}) const requires Number<T> {
    detail::perform(name_, combining(at, operands, reduction), deadline);
  }
  void accumulate_async(At at, Source operands, Reduction reduction,
                        Deadline deadline = {}) const requires Number<T> {
    detail::start(name_, combining(at, operands, reduction), deadline);
  }
  [[nodiscard]] Request accumulate_request(At at, Source operands, Reduction reduction,
                                           Deadline deadline = {}) const requires Number<T> {
    return detail::request(name_, combining(at, operands, reduction), deadline);
  }
  /// Copies `operands`, or refuses more than `eager_limit` bytes with `too_large`.
  [[nodiscard]] std::error_code try_accumulate(
      std::size_t index, std::span<const T> operands,
      Reduction reduction) const noexcept requires Number<T> {
    return detail::try_start(name_, combining(index, operands, reduction));
  }

  /// Accumulates, and fetches what the elements held before; the plain form waits for that. `no_op`
  /// needs no operands.
  void get_accumulate(At at, Source operands, Sink before, Reduction reduction,
                      Deadline deadline = {}) const requires Number<T> {
    detail::perform(name_, exchanging(at, operands, before, reduction), deadline);
  }
  void get_accumulate_async(At at, Source operands, Sink before, Reduction reduction,
                            Deadline deadline = {}) const requires Number<T> {
    detail::start(name_, exchanging(at, operands, before, reduction), deadline);
  }
  [[nodiscard]] Request get_accumulate_request(At at, Source operands, Sink before,
                                               Reduction reduction,
                                               Deadline deadline = {}) const requires Number<T> {
    return detail::request(name_, exchanging(at, operands, before, reduction), deadline);
  }

  /// Combines one element with the operand, and waits to return what it held before.
  T fetch_op(std::size_t index, T operand, Reduction reduction,
             Deadline deadline = {}) const requires Number<T> {
    T before{};
    detail::perform(name_, fetching(index, operand, before, reduction), deadline);
    return before;
  }
  T fetch_add(std::size_t index, T operand, Deadline deadline = {}) const requires Number<T> {
    return fetch_op(index, operand, Reduction::sum, deadline);
  }
  /// Borrows `before` only, which has its value after a flush or the epoch's end.
  void fetch_op_async(std::size_t index, T operand, T& before, Reduction reduction,
                      Deadline deadline = {}) const requires Number<T> {
    detail::start(name_, fetching(index, operand, before, reduction), deadline);
  }

  /// Stores `desired` if the element equals `expected`, and waits to return what it held before.
  T compare_swap(std::size_t index, T expected, T desired,
                 Deadline deadline = {}) const requires Number<T> && std::integral<T> {
    T before{};
    detail::perform(name_, swapping(index, {expected, desired}, before), deadline);
    return before;
  }
  /// Borrows `before` only, which has its value after a flush or the epoch's end.
  void compare_swap_async(std::size_t index, T expected, T desired, T& before,
                          Deadline deadline = {}) const requires Number<T> && std::integral<T> {
    detail::start(name_, swapping(index, {expected, desired}, before), deadline);
  }

  /// Waits until the lock is held and every earlier operation is complete at the target. Their
  /// buffers are then free, and this throws their errors.
  [[gnu::always_inline]] void flush(Deadline deadline = {}) const {
    detail::flush(name_, detail::Reach::remote, deadline);
  }
  /// Waits until every borrowed buffer is free again and every read has its result.
  [[gnu::always_inline]] void flush_local(Deadline deadline = {}) const {
    detail::flush(name_, detail::Reach::local, deadline);
  }
  /// Starts a flush, and returns `would_block` until one has covered every earlier operation. Only
  /// then are their buffers free. It returns the errors that `flush` throws.
  [[nodiscard]] std::error_code try_flush() const noexcept { return detail::try_flush(name_); }

 protected:
  explicit Target(detail::EpochName name) noexcept : name_(name) {}

  detail::EpochName name_;

 private:
  friend class Targets<T>;

  template <class U>
  [[nodiscard, gnu::always_inline]] std::byte* mapped(At at, Elements<U> values) const noexcept {
    if (at.layout_ != nullptr || values.layout_ != nullptr || values.all_.empty()) return nullptr;
    return detail::mapped_address(name_, at.index_, values.all_.size_bytes());
  }
  [[nodiscard, gnu::always_inline]] bool store(At at, Source values) const noexcept {
    if (std::byte* place = mapped(at, values)) [[likely]] {
      copy(place, values.all_.data(), values.all_.size());
      return true;
    }
    return at.layout_ == nullptr && values.layout_ == nullptr &&
           detail::try_append_put(name_, at.index_, values.all_.data(), values.all_.size_bytes());
  }
  [[nodiscard, gnu::always_inline]] bool load(At at, Sink values) const noexcept {
    const std::byte* place = mapped(at, values);
    if (place != nullptr) copy(values.all_.data(), place, values.all_.size());
    return place != nullptr;
  }
  // One element needs no call, even where the count is not known until run time.
  [[gnu::always_inline]] static void copy(void* to, const void* from, std::size_t count) noexcept {
    if (count == 1) {
      std::memmove(to, from, sizeof(T));
    } else {
      std::memmove(to, from, count * sizeof(T));
    }
  }

  static detail::Operation writing(At at, Source values) {
    return {.index = at.index_,
            .bytes = values.bytes(),
            .operand = values.all_.data(),
            .target_layout = at.layout_,
            .operand_layout = values.layout_};
  }
  static detail::Operation reading(At at, Sink values) {
    return {.kind = Kind::get,
            .index = at.index_,
            .bytes = values.bytes(),
            .result = values.all_.data(),
            .target_layout = at.layout_,
            .result_layout = values.layout_};
  }
  static detail::Operation combining(At at, Source operands, Reduction reduction) {
    detail::Operation operation = writing(at, operands);
    operation.kind = Kind::accumulate;
    operation.element = detail::element_of<T>();
    operation.reduction = reduction;
    return operation;
  }
  static detail::Operation exchanging(At at, Source operands, Sink before, Reduction reduction) {
    detail::Operation operation = reading(at, before);
    operation.kind = Kind::get_accumulate;
    operation.element = detail::element_of<T>();
    operation.reduction = reduction;
    if (reduction == Reduction::no_op) return operation;
    if (operands.bytes() != operation.bytes) {
      throw Error(Errc::invalid_argument,
                  "get_accumulate needs as many operands as results: pass spans of one length");
    }
    operation.operand = operands.all_.data();
    operation.operand_layout = operands.layout_;
    return operation;
  }
  static detail::Operation fetching(std::size_t index, const T& operand, T& before,
                                    Reduction reduction) noexcept {
    return {.kind = Kind::get_accumulate,
            .element = detail::element_of<T>(),
            .reduction = reduction,
            .index = index,
            .bytes = sizeof(T),
            .operand = reduction != Reduction::no_op ? &operand : nullptr,
            .result = &before};
  }
  static detail::Operation swapping(std::size_t index, const std::array<T, 2>& values,
                                    T& before) noexcept {
    return {.kind = Kind::compare_swap,
            .element = detail::element_of<T>(),
            .index = index,
            .bytes = sizeof(T),
            .operand = values.data(),
            .result = &before};
  }
};

}  // namespace oriel
