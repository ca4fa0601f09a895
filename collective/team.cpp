#include "collective/team.hpp"

#include <algorithm>

#include "collective/alarm.hpp"
#include "match/store.hpp"

namespace oriel::collective {

Errc Team::begin() {
  if (const Errc cause = verdict(); cause != success) return cause;
  if (running_) return Errc::invalid_argument;
  running_ = true;
  schedule_.clear();
  next_step_ = rotation_ = 0;
  result_ = {};
  return success;
}

Errc Team::start_barrier() {
  if (const Errc error = begin(); error != success) return error;
  plan_barrier(schedule_, place_);
  return success;
}

Errc Team::start_broadcast(Rank root, MutableBytes data) {
  if (const Errc error = begin(); error != success) return error;
  plan_broadcast(schedule_, place_, root, data);
  return success;
}

Errc Team::start_allgather(Bytes mine, MutableBytes all) {
  if (const Errc error = begin(); error != success) return error;
  if (!mine.empty()) std::memmove(all.data(), mine.data(), mine.size());
  plan_allgather(schedule_, place_, all);
  result_ = all;
  rotation_ = mine.size() * place_.rank;
  return success;
}

// One rank computes the result and the others copy it, so that rounding cannot tell them apart.
Errc Team::start_allreduce(MutableBytes values, Element element, Reduction reduction) {
  if (const Errc error = begin(); error != success) return error;
  // With nobody to combine with, a logical reduction must still give 0 or 1.
  if (place_.size == 1 && is_logical(reduction)) {
    const std::vector<std::byte> zeros(values.size());
    reduce(element, Reduction::logical_or, values.data(), zeros);
  }
  scratch_ = pools::private_copy({}, values.size());
  if (!scratch_) {
    abandon();
    return Errc::out_of_memory;
  }
  plan_reduce(schedule_, place_, values, {scratch_.get(), values.size()});
  plan_broadcast(schedule_, place_, 0, values);
  result_ = values;
  element_ = element;
  reduction_ = reduction;
  return success;
}

Errc Team::advance() {
  if (broken_) return verdict();
  for (; next_step_ < schedule_.size(); ++next_step_) {
    const Step& step = schedule_[next_step_];
    if (!std::exchange(step_started_, true)) start_step(step);
    if (const Errc outcome = finish_step(step); outcome != success) return stop_at(outcome);
    step_started_ = false;
  }
  std::rotate(result_.begin(), result_.end() - static_cast<std::ptrdiff_t>(rotation_),
              result_.end());
  scratch_.reset();
  running_ = false;
  on_finished();
  return success;
}

// A partner that has left may only have heard of an earlier loss, so the alarm has the first word.
Errc Team::stop_at(Errc outcome) {
  if (const Errc cause = verdict(); cause != success) outcome = cause;
  if (outcome != Errc::would_block) abandon();
  if (is_loss(outcome)) on_loss(outcome);
  return outcome;
}

void Team::start_step(const Step& step) {
  if (step.from) receive_ = &receive(*step.from, step.incoming);
  if (step.to) send_ = send(*step.to, step.outgoing);
}

Errc Team::finish_step(const Step& step) {
  if (send_ != nullptr && send_->done) {
    culprit_ = *step.to;
    if (send_->error != success) return send_->error;
    match::Store::release(*std::exchange(send_, nullptr));
  }
  if (receive_ != nullptr && receive_->done) {
    culprit_ = *step.from;
    if (receive_->error != success && receive_->error != Errc::truncated) return receive_->error;
    if (receive_->status.bytes != step.incoming.size()) return Errc::invalid_argument;
    match::Store::release(*std::exchange(receive_, nullptr));
    if (step.reduces) reduce(element_, reduction_, result_.data(), step.incoming);
  }
  return send_ == nullptr && receive_ == nullptr ? success : Errc::would_block;
}

void Team::abandon() {
  if (send_ != nullptr) match::Store::give_up(*std::exchange(send_, nullptr));
  if (receive_ != nullptr) match::Store::give_up(*std::exchange(receive_, nullptr));
  broken_ = true;
}

}  // namespace oriel::collective
