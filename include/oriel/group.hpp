// A set of ranks that exchange tagged messages and take part in collectives.
#pragma once

#include <cstddef>
#include <oriel/detail/collective.hpp>
#include <oriel/error.hpp>
#include <oriel/layout.hpp>
#include <oriel/reducer.hpp>
#include <oriel/request.hpp>
#include <oriel/types.hpp>
#include <ranges>
#include <span>
#include <system_error>
#include <utility>

namespace oriel {
namespace detail {
struct GroupState;
}

/// How many elements each rank has, in rank order. Their blocks follow each other with no gaps.
using Counts = std::span<const std::size_t>;

/// Messages from one rank to another never overtake, and the earliest matching receive wins. A
/// group must not outlive its `Node`.
///
/// The plain calls wait, and are done with the buffer when they return or throw. The `_async` calls
/// never block, and borrow the buffer until their request is empty. They throw for bad arguments,
/// and their request reports the rest. The `try_` calls neither block, borrow nor throw: they
/// return `would_block` when they did nothing, and drive progress so that a loop of them ends.
///
/// A rank outside the group gives `invalid_rank`, and sending `any_tag` gives `invalid_argument`.
/// Whatever needs another rank can give a peer error (see `Errc`), and any wait `timed_out`. A wait
/// for a rank that has reached `~Node` gives `peer_lost`. One for `any_source` does so only when no
/// rank or thread is left to send.
class ORIEL_API Group {
 public:
  /// An empty group, like one that has been moved from: its size is 0, and its calls give
  /// `invalid_argument`.
  Group() noexcept = default;
  /// Moves never wait or fail. Assignment destroys the group that this held.
  Group(Group&& other) noexcept { swap(other); }
  Group& operator=(Group&& other) noexcept {
    Group(std::move(other)).swap(*this);
    return *this;
  }
  /// Waits for nobody. The group's requests, matched messages and windows go on. Once its last
  /// receive and `Message` are gone, messages that nothing has matched are dropped, and a send that
  /// waits for this rank gives `peer_lost`.
  ~Group() {
    if (state_ != nullptr) leave();
  }

  /// This rank's place, and the number of ranks. Neither blocks.
  [[nodiscard]] Rank rank() const noexcept { return rank_; }
  [[nodiscard]] int size() const noexcept { return size_; }
  /// The rank that a member has in `Node::world`. Never blocks.
  [[nodiscard]] Rank job_rank(Rank rank) const;

  /// Sends a message. Up to `eager_limit` bytes leave without waiting for their receive, while the
  /// receiver has room for them; any other send may wait for it. After `timed_out` the message
  /// arrives whole or not at all.
  void send(Rank destination, Tag tag, ConstBuffer data, Deadline deadline = {});
  [[nodiscard]] Request send_async(Rank destination, Tag tag, ConstBuffer data);
  /// Copies the message, or refuses more than `eager_limit` bytes with `too_large`.
  [[nodiscard]] std::error_code try_send(Rank destination, Tag tag, ConstBuffer data) noexcept;

  /// Sends to the sender of the message that `to` describes, which a receive or probe in this group
  /// has found. On a server it gives `peer_lost` if that client has gone, whoever has its rank now.
  void reply(const Status& to, Tag tag, ConstBuffer data, Deadline deadline = {});
  [[nodiscard]] Request reply_async(const Status& to, Tag tag, ConstBuffer data);

  /// Sends a message, and completes only once a receive has matched it.
  void send_synchronous(Rank destination, Tag tag, ConstBuffer data, Deadline deadline = {});
  [[nodiscard]] Request send_synchronous_async(Rank destination, Tag tag, ConstBuffer data);

  /// Receives the earliest message that matches; `any_source` and `any_tag` are wildcards. A longer
  /// message fills the buffer, is consumed, and gives `truncated`. One that came early and could
  /// not be stored gives `out_of_memory`.
  Status receive(Rank source, Tag tag, Buffer buffer, Deadline deadline = {});
  [[nodiscard]] Request receive_async(Rank source, Tag tag, Buffer buffer);

  // The same for the parts of a buffer that `layout` covers. The message is those bytes in order,
  // so each side may have any layout or none. A buffer shorter than the layout's extent throws
  // `invalid_argument`, and a lack of memory to pack it in throws `out_of_memory`.

  void send(Rank destination, Tag tag, ConstBuffer data, const Layout& layout,
            Deadline deadline = {});
  [[nodiscard]] Request send_async(Rank destination, Tag tag, ConstBuffer data,
                                   const Layout& layout);
  void reply(const Status& to, Tag tag, ConstBuffer data, const Layout& layout,
             Deadline deadline = {});
  [[nodiscard]] Request reply_async(const Status& to, Tag tag, ConstBuffer data,
                                    const Layout& layout);
  void send_synchronous(Rank destination, Tag tag, ConstBuffer data, const Layout& layout,
                        Deadline deadline = {});
  [[nodiscard]] Request send_synchronous_async(Rank destination, Tag tag, ConstBuffer data,
                                               const Layout& layout);
  Status receive(Rank source, Tag tag, Buffer buffer, const Layout& layout, Deadline deadline = {});
  [[nodiscard]] Request receive_async(Rank source, Tag tag, Buffer buffer, const Layout& layout);

  /// Waits for the message that `receive` would get, describes it, and leaves it in place.
  Status probe(Rank source, Tag tag, Deadline deadline = {});
  [[nodiscard]] std::error_code try_probe(Rank source, Tag tag, Status& status) noexcept;

  /// Waits for that message and takes it, to be read later or in place. The caller owns it.
  [[nodiscard]] Message matched_probe(Rank source, Tag tag, Deadline deadline = {});
  /// On success, discards what `message` held.
  [[nodiscard]] std::error_code try_matched_probe(Rank source, Tag tag, Message& message) noexcept;

  // Collectives: every rank calls them in the same order, with the same root, reduction, type,
  // size and counts, from one thread at a time. If calls differ, no rank takes another call's data:
  // each throws `invalid_argument`, naming both, from that call or, if that needed no rank which
  // differed, from a later one. A rank that leaves or destroys the group in place of a call gives
  // `peer_lost`. A server and its clients get `invalid_argument`, as does a buffer of the wrong
  // size, and a lack of scratch memory gives `out_of_memory`. Each call waits for the ranks that it
  // needs, under recovery with no deadline. Once one has failed midway or timed out the ranks are
  // out of step, and later ones throw `group_broken`, or name the rank whose loss was the cause.
  //
  // An `_async` form takes its place in that order when it is called, and runs once the group's
  // earlier collectives have finished. It borrows the buffers, and copies the counts. Giving up its
  // request before it is complete breaks the group, as a timeout does.
  //
  // A call's input and output may overlap. The forms that take one number return the result. A
  // reduction throws `unsupported_reduction` for `replace`, `no_op` or one that the type lacks.

  /// Completes once every rank has called it.
  void barrier(Deadline deadline = {}) { run({Kind::barrier}, deadline); }
  [[nodiscard]] Request barrier_async() { return start({Kind::barrier}); }

  /// Copies `root`'s data into everyone else's.
  void broadcast(Rank root, Buffer data, Deadline deadline = {}) {
    run({Kind::broadcast, root, {}, data}, deadline);
  }
  [[nodiscard]] Request broadcast_async(Rank root, Buffer data) {
    return start({Kind::broadcast, root, {}, data});
  }

  /// Fills `root`'s `all` with each rank's `mine`, in rank order. The other ranks' `all` is
  /// ignored.
  void gather(Rank root, ConstBuffer mine, Buffer all, Deadline deadline = {}) {
    run({Kind::gather, root, mine, all}, deadline);
  }
  [[nodiscard]] Request gather_async(Rank root, ConstBuffer mine, Buffer all) {
    return start({Kind::gather, root, mine, all});
  }

  /// The reverse: each rank's `mine` gets its block of `root`'s `all`.
  void scatter(Rank root, ConstBuffer all, Buffer mine, Deadline deadline = {}) {
    run({Kind::scatter, root, all, mine}, deadline);
  }
  [[nodiscard]] Request scatter_async(Rank root, ConstBuffer all, Buffer mine) {
    return start({Kind::scatter, root, all, mine});
  }

  /// Fills every rank's `all` with each rank's `mine`, in rank order.
  void allgather(ConstBuffer mine, Buffer all, Deadline deadline = {}) {
    run({Kind::allgather, 0, mine, all}, deadline);
  }
  [[nodiscard]] Request allgather_async(ConstBuffer mine, Buffer all) {
    return start({Kind::allgather, 0, mine, all});
  }

  /// Both buffers have a block for each rank. Block `j` of rank `i`'s `outgoing` becomes block `i`
  /// of rank `j`'s `incoming`.
  void alltoall(ConstBuffer outgoing, Buffer incoming, Deadline deadline = {}) {
    run({Kind::alltoall, 0, outgoing, incoming}, deadline);
  }
  [[nodiscard]] Request alltoall_async(ConstBuffer outgoing, Buffer incoming) {
    return start({Kind::alltoall, 0, outgoing, incoming});
  }

  /// Replaces each of `root`'s elements with its reduction over all ranks. The others keep theirs.
  template <WritableMemory R>
  void reduce(Rank root, R&& values, ReducerFor<R> reduction, Deadline deadline = {}) {
    run({Kind::reduce, root, {}, values, reduction.combiner_}, deadline);
  }
  template <WritableMemory R>
  [[nodiscard]] Request reduce_async(Rank root, R&& values, ReducerFor<R> reduction) {
    return start({Kind::reduce, root, {}, values, reduction.combiner_});
  }
  template <Number T>
  [[nodiscard]] T reduce(Rank root, T value, ReducerFor<std::span<T>> reduction,
                         Deadline deadline = {}) {
    reduce(root, std::span(&value, 1), reduction, deadline);
    return value;
  }

  /// Replaces each element with its reduction over all ranks. Every rank gets the same bits.
  template <WritableMemory R>
  void allreduce(R&& values, ReducerFor<R> reduction, Deadline deadline = {}) {
    run({Kind::allreduce, 0, {}, values, reduction.combiner_}, deadline);
  }
  template <WritableMemory R>
  [[nodiscard]] Request allreduce_async(R&& values, ReducerFor<R> reduction) {
    return start({Kind::allreduce, 0, {}, values, reduction.combiner_});
  }
  template <Number T>
  [[nodiscard]] T allreduce(T value, ReducerFor<std::span<T>> reduction, Deadline deadline = {}) {
    allreduce(std::span(&value, 1), reduction, deadline);
    return value;
  }

  /// `values` has a block for each rank. `mine` gets the reduction of this rank's block of each.
  template <Memory R>
  void reduce_scatter(R&& values, Buffer mine, ReducerFor<R> reduction, Deadline deadline = {}) {
    run({Kind::reduce_scatter, 0, values, mine, reduction.combiner_}, deadline);
  }
  template <Memory R>
  [[nodiscard]] Request reduce_scatter_async(R&& values, Buffer mine, ReducerFor<R> reduction) {
    return start({Kind::reduce_scatter, 0, values, mine, reduction.combiner_});
  }

  /// Replaces each element with its reduction over the ranks up to and including this one.
  template <WritableMemory R>
  void scan(R&& values, ReducerFor<R> reduction, Deadline deadline = {}) {
    run({Kind::scan, 0, {}, values, reduction.combiner_}, deadline);
  }
  template <WritableMemory R>
  [[nodiscard]] Request scan_async(R&& values, ReducerFor<R> reduction) {
    return start({Kind::scan, 0, {}, values, reduction.combiner_});
  }
  template <Number T>
  [[nodiscard]] T scan(T value, ReducerFor<std::span<T>> reduction, Deadline deadline = {}) {
    scan(std::span(&value, 1), reduction, deadline);
    return value;
  }

  /// Likewise over the ranks before this one. Rank 0 gets the reduction's identity, such as 0 for a
  /// sum, or with the program's own function keeps its values.
  template <WritableMemory R>
  void exclusive_scan(R&& values, ReducerFor<R> reduction, Deadline deadline = {}) {
    run({Kind::exclusive_scan, 0, {}, values, reduction.combiner_}, deadline);
  }
  template <WritableMemory R>
  [[nodiscard]] Request exclusive_scan_async(R&& values, ReducerFor<R> reduction) {
    return start({Kind::exclusive_scan, 0, {}, values, reduction.combiner_});
  }
  template <Number T>
  [[nodiscard]] T exclusive_scan(T value, ReducerFor<std::span<T>> reduction,
                                 Deadline deadline = {}) {
    exclusive_scan(std::span(&value, 1), reduction, deadline);
    return value;
  }

  // The same with a count for each rank, in elements of `R`. Every rank gives all the counts.

  template <Memory R>
  void gatherv(Rank root, R&& mine, Buffer all, Counts counts, Deadline deadline = {}) {
    run({Kind::gather, root, mine, all, {}, unit_of<R>, counts}, deadline);
  }
  template <Memory R>
  [[nodiscard]] Request gatherv_async(Rank root, R&& mine, Buffer all, Counts counts) {
    return start({Kind::gather, root, mine, all, {}, unit_of<R>, counts});
  }

  template <WritableMemory R>
  void scatterv(Rank root, ConstBuffer all, R&& mine, Counts counts, Deadline deadline = {}) {
    run({Kind::scatter, root, all, mine, {}, unit_of<R>, counts}, deadline);
  }
  template <WritableMemory R>
  [[nodiscard]] Request scatterv_async(Rank root, ConstBuffer all, R&& mine, Counts counts) {
    return start({Kind::scatter, root, all, mine, {}, unit_of<R>, counts});
  }

  template <Memory R>
  void allgatherv(R&& mine, Buffer all, Counts counts, Deadline deadline = {}) {
    run({Kind::allgather, 0, mine, all, {}, unit_of<R>, counts}, deadline);
  }
  template <Memory R>
  [[nodiscard]] Request allgatherv_async(R&& mine, Buffer all, Counts counts) {
    return start({Kind::allgather, 0, mine, all, {}, unit_of<R>, counts});
  }

  template <Memory R>
  void reduce_scatterv(R&& values, Buffer mine, Counts counts, ReducerFor<R> reduction,
                       Deadline deadline = {}) {
    run({Kind::reduce_scatter, 0, values, mine, reduction.combiner_, unit_of<R>, counts}, deadline);
  }
  template <Memory R>
  [[nodiscard]] Request reduce_scatterv_async(R&& values, Buffer mine, Counts counts,
                                              ReducerFor<R> reduction) {
    return start({Kind::reduce_scatter, 0, values, mine, reduction.combiner_, unit_of<R>, counts});
  }

  /// Here each rank has counts of its own: what it sends to each rank, and what it expects from
  /// each.
  template <Memory R>
  void alltoallv(R&& outgoing, Buffer incoming, Counts outgoing_counts, Counts incoming_counts,
                 Deadline deadline = {}) {
    run({Kind::alltoall, 0, outgoing, incoming, {}, unit_of<R>, outgoing_counts, incoming_counts},
        deadline);
  }
  template <Memory R>
  [[nodiscard]] Request alltoallv_async(R&& outgoing, Buffer incoming, Counts outgoing_counts,
                                        Counts incoming_counts) {
    return start(
        {Kind::alltoall, 0, outgoing, incoming, {}, unit_of<R>, outgoing_counts, incoming_counts});
  }

  // These are collectives too, and wait for every rank. The caller owns the new group, which may
  // outlive this one. None of its messages or collectives meets another group's. They throw
  // `out_of_memory` once a node has made 2^31 groups and windows.

  /// The same ranks, in the same order.
  [[nodiscard]] Group duplicate(Deadline deadline = {});
  /// The ranks that give the same `colour`, in the order of their keys and then of their ranks.
  [[nodiscard]] Group split(int colour, int key = 0, Deadline deadline = {});
  /// The ranks that share memory with this one, in the same order. Over other wires, this one
  /// alone.
  [[nodiscard]] Group split_by_host(Deadline deadline = {});

 private:
  friend struct detail::Handles;

  using Kind = detail::Collective::Kind;
  template <class R>
  static constexpr std::size_t unit_of = sizeof(std::ranges::range_value_t<R>);

  Group(detail::GroupState& state, Rank rank, int size) noexcept
      : state_(&state), rank_(rank), size_(size) {}
  void swap(Group& other) noexcept {
    std::swap(state_, other.state_);
    std::swap(rank_, other.rank_);
    std::swap(size_, other.size_);
  }
  void leave() noexcept;
  void run(const detail::Collective& collective, Deadline deadline);
  Request start(const detail::Collective& collective);

  detail::GroupState* state_ = nullptr;
  Rank rank_ = 0;
  int size_ = 0;
};

}  // namespace oriel
