// Runs a group's collectives as schedules, over sends and receives that a subclass provides.
#pragma once

#include <optional>
#include <vector>

#include "base/completion.hpp"
#include "base/list.hpp"
#include "collective/algorithms/plan.hpp"
#include "match/context_map.hpp"
#include "pools/object_pool.hpp"

namespace oriel::match {
class FrameWaiter;
}

namespace oriel::collective {

class CollectiveRunner;

/// One call of a collective. An asynchronous call's `Request` points to it.
struct Operation final : base::Completion {
  /// Null if the completion is of another kind.
  static Operation* from(Completion* completion) noexcept {
    const bool is_one = completion != nullptr && completion->kind == Kind::collective;
    return is_one ? static_cast<Operation*>(completion) : nullptr;
  }
  [[nodiscard]] CollectiveRunner& runner() const noexcept;

  Arguments arguments;
  Call call;
  std::vector<std::size_t> counts;  ///< An asynchronous call's copy of those in its arguments.
  /// Whether it was running when the group failed. Those behind it fail only for that reason.
  bool has_failed_first = false;
  std::uint64_t id = 0;  ///< For recovery. See `LoggedRequest::id`.
  base::ListHook hook;
};

/// Collectives run one at a time, in the order of their calls. For a blocking call, `start` it and
/// call `advance` until that stops giving `would_block`, or `abandon` it. Any number of
/// asynchronous ones may be queued ahead of it.
class CollectiveRunner : base::Completion::Owner {
 public:
  CollectiveRunner(const CollectiveRunner&) = delete;
  CollectiveRunner& operator=(const CollectiveRunner&) = delete;
  virtual ~CollectiveRunner() = default;

  // These two never change, so any thread may read them.
  [[nodiscard]] GroupMembership membership() const noexcept { return topology_.membership(); }
  [[nodiscard]] const match::Members& members() const noexcept { return members_; }

  /// Before the first collective, and alike on every rank. `hosts` has a number for each of the
  /// job's ranks, which is equal for those that share a host.
  void set_hosts(std::span<const int> hosts);

  // Blocking calls. `kind` is the program's call that the collective is a part of.

  Errc start(const Arguments& arguments) {
    return start(arguments, static_cast<Call::Kind>(arguments.kind));
  }
  Errc start_barrier(Call::Kind kind = Call::Kind::barrier) {
    return start({Arguments::Kind::barrier}, kind);
  }
  Errc start_allgather(Bytes mine, MutableBytes all, Call::Kind kind = Call::Kind::allgather) {
    return start({Arguments::Kind::allgather, 0, mine, all}, kind);
  }
  /// With a `waiter`, a step's lone receive from a neighbour may come straight from its ring.
  Errc advance(match::FrameWaiter* waiter = nullptr);
  /// The operation of the latest blocking call.
  Operation& blocking_operation() noexcept { return blocking_; }

  /// Queues an asynchronous call, which takes no step yet. The runner must outlive its release.
  Operation& enqueue(const Arguments& arguments);

  /// Whether any collective is unfinished.
  [[nodiscard]] bool is_running() const noexcept { return !queue_.empty(); }
  /// Takes every step that can be taken.
  void progress(match::FrameWaiter* waiter = nullptr);
  /// Whether one can: the first collective has yet to begin, or its step is complete or has failed.
  bool is_ready() { return is_running() && collect_requests() != Errc::would_block; }
  /// Takes that one step, which ends at the next send or receive that has to be waited for.
  void take_step(match::FrameWaiter* waiter = nullptr);

  /// Fails the unfinished collectives, and touches their buffers no more. The group is then broken.
  void abandon();
  /// Why some rank will never finish the running or the next collective, or `success`.
  virtual Errc failure() { return broken_ ? Errc::group_broken : success; }
  /// This rank's `call` is deadlocked with `other`, whose rank is the job's, or else with itself.
  /// Returns false if the group cannot be revoked.
  virtual bool revoke_for_deadlock(const Call& /*call*/, const std::optional<RankCall>& /*other*/) {
    return false;
  }
  /// Of the running collective.
  [[nodiscard]] const Call& call() const noexcept {
    return (is_running() ? queue_.front() : blocking_).call;
  }
  /// A request that its current step waits for, or null.
  [[nodiscard]] const base::Completion* awaited() const noexcept;
  /// Counts the steps of all its collectives.
  [[nodiscard]] std::size_t steps_taken() const noexcept { return steps_taken_; }

  /// The rank that the last error from a collective came from.
  [[nodiscard]] Rank failed_rank() const noexcept { return failed_rank_; }
  /// The calls that differed, if they caused that error. It is then `group_broken` or `peer_lost`.
  [[nodiscard]] const std::optional<Mismatch>& mismatch() const noexcept { return mismatch_; }
  /// Whether a call or a request already has the mismatch as its error, `invalid_argument`. Later
  /// ones give `group_broken`.
  [[nodiscard]] bool is_mismatch_known() const noexcept { return is_mismatch_known_; }
  void note_mismatch_known() noexcept { is_mismatch_known_ = mismatch_.has_value(); }

  /// For a list of the runners that have asynchronous calls. It leaves that when it stops running.
  base::ListHook background_hook;
  // For `dataplane::UncollectedCollectives`.
  bool is_failure_known = false;  ///< Whether the program has been told that the group is broken.
  std::uint64_t failure_id = 0;   ///< Of its entry there, or 0.

 protected:
  /// What a subclass adds to a collective, to find ranks that have made another call.
  enum class Check : std::uint8_t {
    none,
    synchronize,  ///< It ends only once every rank has begun it.
    agree_first,  ///< All ranks learn whether their calls differ before any data moves.
  };

  CollectiveRunner(match::Members members, Rank job_rank)
      : members_(std::move(members)), topology_({members_.rank_of(job_rank), members_.size()}) {}

  /// Whether any asynchronous call has yet to be released.
  [[nodiscard]] bool has_requests() const noexcept { return operations_.in_use() != 0; }

  /// Whether the running collective is an asynchronous call's.
  [[nodiscard]] bool is_async() const noexcept { return &queue_.front() != &blocking_; }

  /// Null if it is complete at once.
  virtual base::Completion* send(Rank to, Bytes data) = 0;
  virtual base::Completion& receive(Rank from, MutableBytes buffer) = 0;
  /// See `match::Receiver::receive_directly`.
  virtual std::optional<std::size_t> receive_directly(Rank /*from*/, MutableBytes /*buffer*/,
                                                      match::FrameWaiter& /*waiter*/) {
    return std::nullopt;
  }
  virtual Check on_begun(const Call& call) = 0;
  virtual void choose_algorithm(Schedule& schedule, const Arguments& arguments,
                                OnWrongSize on_wrong_size) {
    plan(schedule, topology_, arguments, on_wrong_size);
  }
  /// The collective cannot go on without `request`, a send to `partner` or a receive from it.
  virtual void on_waiting(Rank /*partner*/, base::Completion& /*request*/) {}
  virtual void on_finished(bool /*was_synchronizing*/) {}
  /// The collectives have been abandoned.
  virtual void on_failed(Errc /*cause*/) {}
  /// An asynchronous call has been released. This may destroy the runner.
  virtual void on_released() noexcept = 0;

  Rank failed_rank_ = any_source;
  std::optional<Mismatch> mismatch_;

 private:
  friend struct Operation;

  /// All that a schedule depends on, unless its call has counts or a check.
  struct PlanKey {
    bool operator==(const PlanKey&) const = default;

    Call call;
    const Arguments* arguments;  // the schedule points to their combiner
    const std::byte* input;
    const std::byte* output;
  };

  Errc start(const Arguments& arguments, Call::Kind kind);
  void append(Operation& operation, const Arguments& arguments) noexcept;
  Errc begin(const Operation& operation);
  Errc collect_requests();
  Errc start_requests(match::FrameWaiter* waiter);
  void finish_first(Errc outcome) noexcept;
  void withdraw_requests();
  void fail(Errc cause);

  void release(base::Completion& completion) noexcept override;
  void give_up(base::Completion& completion) override;

  match::Members members_;
  Topology topology_;

  Operation blocking_;
  pools::ObjectPool<Operation> operations_;
  base::List<Operation, &Operation::hook> queue_;
  bool is_in_blocking_call_ = false;
  bool broken_ = false;
  bool is_mismatch_known_ = false;
  std::size_t steps_taken_ = 0;

  // Of the first in the queue.
  bool has_begun_ = false;
  bool is_synchronizing_ = false;
  Schedule schedule_;
  std::optional<PlanKey> planned_;  // set while the schedule can be run again
  std::span<Action> under_way_;     // the current step, from its first request not yet collected
  std::size_t next_action_ = 0;
};

inline CollectiveRunner& Operation::runner() const noexcept {
  return static_cast<CollectiveRunner&>(*owner);
}

using BackgroundRunners = base::List<CollectiveRunner, &CollectiveRunner::background_hook>;

}  // namespace oriel::collective
