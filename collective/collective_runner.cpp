#include "collective/collective_runner.hpp"

#include <algorithm>

#include "match/matcher.hpp"

namespace oriel::collective {

Errc CollectiveRunner::begin(const Call& call) {
  if (const Errc cause = failure(); cause != success) return cause;
  if (running_) return Errc::invalid_argument;
  running_ = is_synchronizing_ = true;
  schedule_.clear();
  next_step_ = rotation_ = 0;
  result_ = {};
  call_ = call;
  check_ = on_begun(call);
  if (check_ == Check::agree_first) plan_agreement();
  return success;
}

// The agreement is a min and max allreduce of the calls, on a barrier's schedule. That schedule is
// the same whatever the call, so it finishes even if the calls differ.
void CollectiveRunner::plan_agreement() {
  extremes_.fill({call_, static_cast<std::uint32_t>(membership_.rank)});
  plan_barrier(schedule_, membership_);
  for (Step& step : schedule_) {
    step.outgoing = std::as_bytes(std::span(extremes_));
    step.incoming = std::as_writable_bytes(std::span(partners_extremes_));
    step.then = Step::Then::compare_calls;
  }
  agreement_steps_ = schedule_.size();
}

Errc CollectiveRunner::compare_calls() {
  const auto is_less = [](const RankCall& a, const RankCall& b) {
    return std::memcmp(&a, &b, sizeof a) < 0;
  };
  auto& [least, greatest] = extremes_;
  least = std::min(least, partners_extremes_[0], is_less);
  greatest = std::max(greatest, partners_extremes_[1], is_less);
  if (next_step_ + 1 < agreement_steps_ || least.call == greatest.call) return success;
  mismatch_ = {least, greatest};
  return Errc::group_broken;
}

Errc CollectiveRunner::start_barrier(Call::Kind kind) {
  if (const Errc error = begin({kind}); error != success) return error;
  if (check_ != Check::agree_first) plan_barrier(schedule_, membership_);
  return success;
}

Errc CollectiveRunner::start_broadcast(Rank root, MutableBytes data) {
  const Call call{.kind = Call::Kind::broadcast,
                  .root = static_cast<std::uint32_t>(root),
                  .bytes = data.size()};
  if (const Errc error = begin(call); error != success) return error;
  plan_broadcast(schedule_, membership_, root, data);
  if (check_ == Check::synchronize) plan_barrier(schedule_, membership_);
  is_synchronizing_ = check_ != Check::none;
  return success;
}

Errc CollectiveRunner::start_allgather(Bytes mine, MutableBytes all, Call::Kind kind) {
  if (const Errc error = begin({.kind = kind, .bytes = mine.size()}); error != success)
    return error;
  if (!mine.empty()) std::memmove(all.data(), mine.data(), mine.size());
  plan_allgather(schedule_, membership_, all);
  result_ = all;
  rotation_ = mine.size() * membership_.rank;
  return success;
}

// One rank computes the result and the others copy it, so that rounding cannot tell them apart.
Errc CollectiveRunner::start_allreduce(MutableBytes values, datatype::Element element,
                                       Reduction reduction) {
  const Call call{.kind = Call::Kind::allreduce,
                  .element = element,
                  .reduction = reduction,
                  .bytes = values.size()};
  if (const Errc error = begin(call); error != success) return error;
  // With nobody to combine with, a logical reduction must still give 0 or 1.
  if (membership_.size == 1 && datatype::is_logical(reduction)) {
    const std::vector<std::byte> zeros(values.size());
    datatype::reduce(element, Reduction::logical_or, values.data(), zeros);
  }
  scratch_ = base::private_copy({}, values.size());
  if (!scratch_) return fail_or_block(Errc::out_of_memory);
  plan_reduce(schedule_, membership_, values, {scratch_.get(), values.size()});
  plan_broadcast(schedule_, membership_, 0, values);
  result_ = values;
  return success;
}

Errc CollectiveRunner::advance() {
  if (broken_) return failure();
  for (; next_step_ < schedule_.size(); ++next_step_) {
    const Step& step = schedule_[next_step_];
    if (!std::exchange(step_started_, true)) start_step(step);
    if (const Errc outcome = finish_step(step); outcome != success) return fail_or_block(outcome);
    step_started_ = false;
  }
  std::rotate(result_.begin(), result_.end() - static_cast<std::ptrdiff_t>(rotation_),
              result_.end());
  scratch_.reset();
  running_ = false;
  on_finished(is_synchronizing_);
  return success;
}

// A partner may have left only because of an earlier loss, so a revocation's cause takes
// precedence.
Errc CollectiveRunner::fail_or_block(Errc outcome) {
  if (const Errc cause = failure(); cause != success) outcome = cause;
  if (outcome != Errc::would_block) {
    abandon();
    on_failed(outcome);
  } else {
    const Step& step = schedule_[next_step_];
    if (send_ != nullptr) on_waiting(*step.to);
    if (receive_ != nullptr) on_waiting(*step.from);
  }
  return outcome;
}

void CollectiveRunner::start_step(const Step& step) {
  if (step.from) receive_ = &receive(*step.from, step.incoming);
  if (step.to) send_ = send(*step.to, step.outgoing);
}

Errc CollectiveRunner::finish_step(const Step& step) {
  if (send_ != nullptr && send_->done) {
    failed_rank_ = *step.to;
    if (send_->error != success) return send_->error;
    match::release(*std::exchange(send_, nullptr));
  }
  if (receive_ != nullptr && receive_->done) {
    failed_rank_ = *step.from;
    if (receive_->error != success && receive_->error != Errc::truncated) return receive_->error;
    if (receive_->status.bytes != step.incoming.size()) return Errc::invalid_argument;
    match::release(*std::exchange(receive_, nullptr));
    if (step.then == Step::Then::reduce)
      datatype::reduce(call_.element, call_.reduction, result_.data(), step.incoming);
  }
  if (send_ != nullptr || receive_ != nullptr) return Errc::would_block;
  return step.then == Step::Then::compare_calls ? compare_calls() : success;
}

void CollectiveRunner::abandon() {
  if (send_ != nullptr) std::exchange(send_, nullptr)->give_up();
  if (receive_ != nullptr) std::exchange(receive_, nullptr)->give_up();
  broken_ = true;
}

}  // namespace oriel::collective
