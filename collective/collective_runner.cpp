#include "collective/collective_runner.hpp"

#include <algorithm>

#include "collective/algorithms/exchanges.hpp"
#include "match/matcher.hpp"

namespace oriel::collective {
namespace {

bool is_short_receive(const Action& action) noexcept {
  return action.kind == Action::Kind::receive && action.size <= eager_limit;
}

// If `actions` start with a short receive, moves it behind a send or a local action that follows.
// Those cannot depend on it, and it can be waited for directly only as its step's last.
void put_off_receive(std::span<Action> actions) noexcept {
  if (!is_short_receive(actions[0])) return;
  const Action::Kind next = actions[1].kind;  // at least a `wait` follows
  if (next != Action::Kind::wait && next != Action::Kind::receive)
    std::swap(actions[0], actions[1]);
}

}  // namespace

void CollectiveRunner::set_hosts(std::span<const int> hosts) {
  if (hosts.empty()) return;
  std::vector<int> of_members(members_.size());
  for (Rank rank = 0; rank < members_.size(); ++rank)
    of_members[rank] = hosts[members_.job_rank(rank)];
  topology_.set_hosts(of_members);
}

void CollectiveRunner::append(Operation& operation, const Arguments& arguments) noexcept {
  operation.start(base::Completion::Kind::collective, *this);
  operation.watcher = nullptr;
  operation.arguments = arguments;
  operation.call = Call::of(arguments);
  operation.has_failed_first = false;
  queue_.push_back(operation);
}

Errc CollectiveRunner::start(const Arguments& arguments, Call::Kind kind) {
  if (const Errc cause = failure(); cause != success && !is_running()) return cause;
  if (std::exchange(is_in_blocking_call_, true)) return Errc::invalid_argument;
  append(blocking_, arguments);
  blocking_.call.kind = kind;
  return success;
}

// If it was abandoned from outside, the revocation that came with that has the cause.
Errc CollectiveRunner::advance(match::FrameWaiter* waiter) {
  progress(waiter);
  if (!blocking_.done) return Errc::would_block;
  is_in_blocking_call_ = false;
  return blocking_.error == Errc::group_broken ? failure() : blocking_.error;
}

Operation& CollectiveRunner::enqueue(const Arguments& arguments) {
  Operation& operation = operations_.acquire();
  try {
    operation.counts.assign(arguments.counts.begin(), arguments.counts.end());
    operation.counts.insert(operation.counts.end(), arguments.incoming_counts.begin(),
                            arguments.incoming_counts.end());
  } catch (...) {
    operations_.release(operation);
    throw;
  }
  append(operation, arguments);
  operation.arguments.counts = std::span(operation.counts).first(arguments.counts.size());
  operation.arguments.incoming_counts =
      std::span(operation.counts).subspan(arguments.counts.size());
  return operation;
}

void CollectiveRunner::progress(match::FrameWaiter* waiter) {
  while (is_ready()) take_step(waiter);
  if (!is_running()) return;
  if (const Errc cause = failure(); cause != success) return fail(cause);
  for (const Action& action : under_way_) {
    if (action.request != nullptr) on_waiting(action.peer, *action.request);
  }
}

// What throws is a full heap, or a failure of recovery's logs. The buffers are let go of first.
void CollectiveRunner::take_step(match::FrameWaiter* waiter) try {
  ++steps_taken_;
  Errc outcome = has_begun_ ? collect_requests() : begin(queue_.front());
  if (outcome == success) outcome = start_requests(waiter);
  if (outcome == success) {
    on_finished(is_synchronizing_);
    finish_first(success);
  } else if (outcome != Errc::would_block) {
    fail(outcome);
  }
} catch (...) {
  fail(Errc::out_of_memory);
  throw;
}

Errc CollectiveRunner::begin(const Operation& operation) {
  if (const Errc cause = failure(); cause != success) return cause;
  const Arguments& arguments = operation.arguments;
  const Check check = on_begun(operation.call);
  has_begun_ = true;
  is_synchronizing_ = synchronizes(arguments.kind) || check != Check::none;
  next_action_ = 0;
  // A loop repeats its collectives, and a short one takes longer to plan than to run.
  const PlanKey key{operation.call, &arguments, arguments.input.bytes().data(),
                    arguments.output.bytes().data()};
  const bool is_reusable = check == Check::none && arguments.unit == 0;
  if (is_reusable && planned_ == key) return success;
  planned_.reset();
  schedule_.reset({operation.call, static_cast<std::uint32_t>(membership().rank)},
                  arguments.combiner);
  try {
    if (check == Check::agree_first) {
      agree_on_calls(schedule_, topology_.all());
      if (arguments.kind != Arguments::Kind::barrier)
        choose_algorithm(schedule_, arguments, OnWrongSize::all_fail);
    } else {
      choose_algorithm(schedule_, arguments, OnWrongSize::receiver_fails);
      if (is_synchronizing_ && !synchronizes(arguments.kind))
        disseminate(schedule_, topology_.all());
    }
  } catch (const Error&) {
    return Errc::out_of_memory;
  }
  if (is_reusable) planned_ = key;
  return success;
}

// Gives `would_block` at the end of a step that has requests, even if they are done already. So
// without a `waiter`, where a step ends does not depend on timing, which a replay relies on.
Errc CollectiveRunner::start_requests(match::FrameWaiter* waiter) {
  const std::span<Action> actions = schedule_.actions();
  while (next_action_ < actions.size()) {
    if (waiter != nullptr && under_way_.empty()) put_off_receive(actions.subspan(next_action_));
    Action& action = actions[next_action_++];
    if (waiter != nullptr && under_way_.empty() && is_short_receive(action) &&
        actions[next_action_].kind == Action::Kind::wait) {
      if (const auto size = receive_directly(action.peer, {action.target, action.size}, *waiter)) {
        if (*size == action.size) continue;
        failed_rank_ = action.peer;
        return Errc::invalid_argument;
      }
    }
    if (action.kind == Action::Kind::send) {
      action.request = send(action.peer, {action.source, action.size});
    } else if (action.kind == Action::Kind::receive) {
      action.request = &receive(action.peer, {action.target, action.size});
    } else if (action.kind == Action::Kind::wait) {
      if (!under_way_.empty()) return Errc::would_block;
    } else if (!schedule_.perform(action)) {
      mismatch_ = schedule_.calls();
      return Errc::group_broken;
    }
    if (action.request != nullptr)
      under_way_ = {under_way_.empty() ? &action : under_way_.data(), &action + 1};
  }
  return success;
}

// Releases the requests that have succeeded, and gives the outcome of their step.
Errc CollectiveRunner::collect_requests() {
  for (Action& action : under_way_) {
    const base::Completion* request = action.request;
    if (request == nullptr || !request->done) continue;
    failed_rank_ = action.peer;
    if (request->error != success && request->error != Errc::truncated) return request->error;
    if (request->status.bytes != action.size) return Errc::invalid_argument;
    match::release(*std::exchange(action.request, nullptr));
  }
  while (!under_way_.empty() && under_way_.front().request == nullptr)
    under_way_ = under_way_.subspan(1);
  return under_way_.empty() ? success : Errc::would_block;
}

const base::Completion* CollectiveRunner::awaited() const noexcept {
  const auto found = std::ranges::find_if(under_way_, [](const Action& action) {
    return action.request != nullptr && !action.request->done;
  });
  return found != under_way_.end() ? found->request : nullptr;
}

void CollectiveRunner::finish_first(Errc outcome) noexcept {
  Operation& operation = queue_.front();
  queue_.pop_front();
  has_begun_ = false;
  if (!is_running()) background_hook.unlink();
  operation.finish(outcome);
}

// The last goes first, so that no receive takes the message that an earlier one gives back.
void CollectiveRunner::withdraw_requests() {
  broken_ = true;
  for (; !under_way_.empty(); under_way_ = under_way_.first(under_way_.size() - 1)) {
    base::Completion* request = std::exchange(under_way_.back().request, nullptr);
    if (request == nullptr) continue;
    request->watcher = nullptr;
    request->give_up();
  }
}

void CollectiveRunner::abandon() {
  withdraw_requests();
  while (is_running()) finish_first(Errc::group_broken);
}

// A partner may have left only because of an earlier loss, so a revocation's cause takes
// precedence.
void CollectiveRunner::fail(Errc cause) {
  if (const Errc earlier = failure(); earlier != success) cause = earlier;
  withdraw_requests();
  if (is_running()) {
    queue_.front().has_failed_first = true;
    if (is_async() && mismatch_ && !std::exchange(is_mismatch_known_, true)) {
      finish_first(mismatch_->has_end() ? cause : Errc::invalid_argument);
    }
  }
  while (is_running()) finish_first(cause);
  on_failed(cause);
}

void CollectiveRunner::release(base::Completion& completion) noexcept {
  operations_.release(static_cast<Operation&>(completion));
  on_released();
}

// The other ranks cannot finish without this one, so they are told.
void CollectiveRunner::give_up(base::Completion& completion) {
  if (!completion.done) {
    abandon();
    failed_rank_ = any_source;
    on_failed(Errc::group_broken);
  }
  release(completion);
}

}  // namespace oriel::collective
