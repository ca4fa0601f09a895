// A set of ranks that exchange tagged messages and take part in collectives.
#pragma once

#include <cstddef>
#include <oriel/error.hpp>
#include <oriel/request.hpp>
#include <oriel/types.hpp>
#include <ranges>
#include <span>
#include <system_error>

namespace oriel {
namespace detail {
struct GroupState;
}

/// Messages from one rank to another never overtake, and the earliest matching receive wins.
///
/// The plain calls are done with the buffer when they return or throw. The `_async` calls never
/// block, and borrow the buffer until their request is empty. The `try_` calls neither block nor
/// throw: they return `would_block` when they did nothing, and drive progress so that a loop of
/// them ends. All may fail with `invalid_rank`, `peer_unreachable` or `peer_lost`, and those with a
/// deadline with `timed_out`. A wait for `any_source` goes on when a peer is lost.
class ORIEL_API Group {
 public:
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group() = default;

  [[nodiscard]] Rank rank() const noexcept { return rank_; }
  [[nodiscard]] int size() const noexcept { return size_; }

  /// Sends a message. Up to `eager_limit` bytes leave without waiting for their receive, while the
  /// receiver has room for them. After `timed_out` the message arrives whole or not at all.
  void send(Rank destination, Tag tag, ConstBuffer data, Deadline deadline = {});
  [[nodiscard]] Request send_async(Rank destination, Tag tag, ConstBuffer data);
  /// Refuses more than `eager_limit` bytes with `too_large`.
  [[nodiscard]] std::error_code try_send(Rank destination, Tag tag, ConstBuffer data) noexcept;

  /// Sends a message, and completes only once a receive has matched it.
  void send_synchronous(Rank destination, Tag tag, ConstBuffer data, Deadline deadline = {});
  [[nodiscard]] Request send_synchronous_async(Rank destination, Tag tag, ConstBuffer data);

  /// Receives the earliest message that matches; `any_source` and `any_tag` are wildcards. A longer
  /// message fills the buffer, is consumed, and gives `truncated`.
  Status receive(Rank source, Tag tag, Buffer buffer, Deadline deadline = {});
  [[nodiscard]] Request receive_async(Rank source, Tag tag, Buffer buffer);

  /// Describes the message that `receive` would get, and leaves it in place.
  Status probe(Rank source, Tag tag, Deadline deadline = {});
  [[nodiscard]] std::error_code try_probe(Rank source, Tag tag, Status& status) noexcept;

  /// Takes the message that `receive` would get, to be read later or in place.
  [[nodiscard]] Message matched_probe(Rank source, Tag tag, Deadline deadline = {});
  [[nodiscard]] std::error_code try_matched_probe(Rank source, Tag tag, Message& message) noexcept;

  // Collectives: every rank calls them in the same order, with the same sizes, one at a time. Once
  // one has failed midway or timed out the ranks are out of step, and later ones throw
  // `group_broken`.

  /// Returns once every rank has called it.
  void barrier(Deadline deadline = {});
  /// Copies `root`'s data into everyone else's.
  void broadcast(Rank root, Buffer data, Deadline deadline = {});
  /// Fills `all` with each rank's `mine`, in rank order. `mine` may lie inside `all`.
  void allgather(ConstBuffer mine, Buffer all, Deadline deadline = {});
  /// Replaces each element with its reduction over all ranks. Every rank gets the same bits.
  /// `replace` and `no_op` give `unsupported_reduction`.
  template <WritableMemory R>
  void allreduce(R&& values, Reduction reduction, Deadline deadline = {}) {
    reduce_all(Buffer(values), detail::element_of<std::ranges::range_value_t<R>>(), reduction,
               deadline);
  }
  /// Returns the reduction of every rank's value.
  template <Number T>
  [[nodiscard]] T allreduce(T value, Reduction reduction, Deadline deadline = {}) {
    allreduce(std::span(&value, 1), reduction, deadline);
    return value;
  }

 private:
  friend struct detail::Handles;

  Group(detail::GroupState& state, Rank rank, int size) noexcept
      : state_(&state), rank_(rank), size_(size) {}
  void reduce_all(Buffer values, detail::Element element, Reduction reduction, Deadline deadline);

  detail::GroupState* state_;
  Rank rank_;
  int size_;
};

}  // namespace oriel
