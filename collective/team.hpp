// Ranks that run collectives together, over messages that a subclass carries.
#pragma once

#include <utility>

#include "collective/reduction.hpp"
#include "collective/schedule.hpp"
#include "match/directory.hpp"
#include "match/request.hpp"

namespace oriel::collective {

/// One collective runs at a time: start it, and call `advance` until that stops giving
/// `would_block`, or `abandon` it.
class Team {
 public:
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  virtual ~Team() = default;

  // These two never change, so any thread may read them.
  [[nodiscard]] Place place() const noexcept { return place_; }
  [[nodiscard]] const match::Members& members() const noexcept { return members_; }

  Errc start_barrier();
  Errc start_broadcast(Rank root, MutableBytes data);
  Errc start_allgather(Bytes mine, MutableBytes all);
  Errc start_allreduce(MutableBytes values, Element element, Reduction reduction);

  Errc advance();
  /// Lets go of the running collective's buffers, if there is one. No other can follow.
  void abandon();
  /// Why some rank will never finish the running or the next collective, or `success`.
  virtual Errc verdict() { return broken_ ? Errc::group_broken : success; }
  /// The rank that the last error from a collective came from.
  [[nodiscard]] Rank culprit() const noexcept { return culprit_; }

 protected:
  /// Ranks run their collectives in one order and messages never overtake, so one tag serves.
  static constexpr Tag tag = 0;

  Team(match::Members members, Rank job_rank)
      : members_(std::move(members)), place_{members_.rank_of(job_rank), members_.size()} {}

  /// Null if it is complete at once.
  virtual match::Request* send(Rank to, Bytes data) = 0;
  virtual match::Request& receive(Rank from, MutableBytes buffer) = 0;
  virtual void on_finished() {}
  /// The collective has been abandoned, for the loss of the culprit.
  virtual void on_loss(Errc /*cause*/) {}

  Rank culprit_ = any_source;

 private:
  Errc begin();
  Errc stop_at(Errc outcome);
  void start_step(const Step& step);
  Errc finish_step(const Step& step);

  match::Members members_;
  Place place_;

  Schedule schedule_;
  std::size_t next_step_ = 0;
  bool running_ = false;
  bool step_started_ = false;
  bool broken_ = false;
  match::Request* send_ = nullptr;
  match::Request* receive_ = nullptr;

  MutableBytes result_;
  std::size_t rotation_ = 0;  // how far the finished result is turned to the right
  Element element_{};
  Reduction reduction_{};
  pools::HeapBytes scratch_;
};

}  // namespace oriel::collective
