// Runs a group's collectives as schedules, over sends and receives that a subclass provides.
#pragma once

#include <utility>

#include "base/completion.hpp"
#include "base/private_copy.hpp"
#include "collective/algorithms/schedule.hpp"
#include "collective/call.hpp"
#include "match/context_map.hpp"

namespace oriel::collective {

/// One collective runs at a time: start it, and call `advance` until that stops giving
/// `would_block`, or `abandon` it.
class CollectiveRunner {
 public:
  CollectiveRunner(const CollectiveRunner&) = delete;
  CollectiveRunner& operator=(const CollectiveRunner&) = delete;
  virtual ~CollectiveRunner() = default;

  // These two never change, so any thread may read them.
  [[nodiscard]] GroupMembership membership() const noexcept { return membership_; }
  [[nodiscard]] const match::Members& members() const noexcept { return members_; }

  // `kind` is the program's call that the collective is a part of.

  Errc start_barrier(Call::Kind kind = Call::Kind::barrier);
  Errc start_broadcast(Rank root, MutableBytes data);
  Errc start_allgather(Bytes mine, MutableBytes all, Call::Kind kind = Call::Kind::allgather);
  Errc start_allreduce(MutableBytes values, datatype::Element element, Reduction reduction);

  Errc advance();
  /// Gives up the running collective's requests, if there is one. The group is then broken.
  void abandon();
  /// Why some rank will never finish the running or the next collective, or `success`.
  virtual Errc failure() { return broken_ ? Errc::group_broken : success; }
  /// This rank's `call` is deadlocked with `other`, whose rank is the job's, or else with itself.
  /// Returns false if the group cannot be revoked.
  virtual bool revoke_for_deadlock(const Call& /*call*/, const std::optional<RankCall>& /*other*/) {
    return false;
  }
  // Of the running collective.
  [[nodiscard]] const Call& call() const noexcept { return call_; }
  [[nodiscard]] std::size_t step() const noexcept { return next_step_; }
  /// A request that its current step waits for, or null.
  [[nodiscard]] const base::Completion* awaited() const noexcept {
    return receive_ != nullptr ? receive_ : send_;
  }

  /// The rank that the last error from a collective came from.
  [[nodiscard]] Rank failed_rank() const noexcept { return failed_rank_; }
  /// The calls that differed, if they caused that error. It is then `group_broken` or `peer_lost`.
  [[nodiscard]] const std::optional<Mismatch>& mismatch() const noexcept { return mismatch_; }
  /// Whether a call has already thrown the mismatch. Later ones give `group_broken`.
  [[nodiscard]] bool is_mismatch_known() const noexcept { return is_mismatch_known_; }
  void note_mismatch_known() noexcept { is_mismatch_known_ = mismatch_.has_value(); }

 protected:
  /// What a subclass adds to a collective, to find ranks that have made another call.
  enum class Check : std::uint8_t {
    none,
    synchronize,  ///< It ends only once every rank has begun it.
    agree_first,  ///< All ranks learn whether their calls differ before any data moves.
  };

  CollectiveRunner(match::Members members, Rank job_rank)
      : members_(std::move(members)), membership_{members_.rank_of(job_rank), members_.size()} {}

  /// Null if it is complete at once.
  virtual base::Completion* send(Rank to, Bytes data) = 0;
  virtual base::Completion& receive(Rank from, MutableBytes buffer) = 0;
  virtual Check on_begun(const Call& call) = 0;
  /// The collective cannot go on without `partner`.
  virtual void on_waiting(Rank /*partner*/) {}
  virtual void on_finished(bool /*was_synchronizing*/) {}
  /// The collective has been abandoned.
  virtual void on_failed(Errc /*cause*/) {}

  Rank failed_rank_ = any_source;
  std::optional<Mismatch> mismatch_;

 private:
  Errc begin(const Call& call);
  void plan_agreement();
  Errc compare_calls();
  Errc fail_or_block(Errc outcome);
  void start_step(const Step& step);
  Errc finish_step(const Step& step);

  match::Members members_;
  GroupMembership membership_;

  Call call_;
  Schedule schedule_;
  std::size_t next_step_ = 0;
  bool running_ = false;
  bool step_started_ = false;
  bool broken_ = false;
  bool is_mismatch_known_ = false;
  Check check_ = Check::none;
  bool is_synchronizing_ = false;
  base::Completion* send_ = nullptr;
  base::Completion* receive_ = nullptr;

  MutableBytes result_;
  std::size_t rotation_ = 0;  // how far the finished result is turned to the right
  base::HeapBytes scratch_;

  // For `agree_first`: the least and the greatest of the calls heard of, and a partner's pair.
  std::array<RankCall, 2> extremes_{};
  std::array<RankCall, 2> partners_extremes_{};
  std::size_t agreement_steps_ = 0;
};

}  // namespace oriel::collective
