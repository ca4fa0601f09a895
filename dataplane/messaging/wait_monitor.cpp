#include "dataplane/messaging/wait_monitor.hpp"

#include <fmt/core.h>

#include "dataplane/messaging/errors.hpp"
#include "dataplane/messaging/node_core.hpp"

namespace oriel::dataplane {
namespace {

using base::Completion;
using collective::Call;
using match::MessageOwner;

// The posted receive that does a request's matching, or null if there is none or it has matched.
const match::Receive* unmatched_receive(const Completion& request) noexcept {
  if (request.done || !request.is_receive()) return nullptr;
  const match::Receive* receive = MessageOwner::of(request).posted_for(request);
  return receive != nullptr && receive->message == nullptr ? receive : nullptr;
}

const match::Members& members_of(const Completion& request) noexcept {
  return MessageOwner::of(request).group_of(request);
}

}  // namespace

// The first call only starts the clock. A wait that will time out before the next check is a poll,
// which must find nothing rather than fail.
[[gnu::noinline]] bool WaitMonitor::has_interval_passed() noexcept {
  constexpr std::chrono::milliseconds interval(50);
  const Time now = node_->runtime.engine().now();
  if (now < next_check_) {
    return registration_ &&
           node_->runtime.endpoint().groups.deadlocks().needs_check(*registration_);
  }
  next_check_ = now + interval;
  return intervals_++ != 0 && until_ >= next_check_;
}

bool WaitMonitor::has_lost_sender(const Completion& request) noexcept {
  const match::Receive* receive = unmatched_receive(request);
  return receive != nullptr && receive->status.source != any_source &&
         receive->matcher().receiver().is_exhausted(receive->status.source);
}

void WaitMonitor::fail_receive(Completion& request, Rank gone) {
  MessageOwner::of(request).fail_unmatched(request, gone);
}

WaitMonitor::Needs WaitMonitor::begin_needs() const {
  constexpr std::uint32_t intervals_before_joining = 4;
  const bool joins =
      node_->finds_deadlocks && until_ == Time::max() && intervals_ > intervals_before_joining;
  return {boost::dynamic_bitset<>(joins ? node_->runtime.endpoint().peers.size() : 0)};
}

void WaitMonitor::add(Needs& needs, Completion& request) const {
  if (needs.first == nullptr) needs.first = &request;
  needs.has_lost_all_senders &= has_lost_sender(request);
  add_partners(needs, request);
  if (needs.abandoned == nullptr && needs.gone != any_source) needs.abandoned = &request;
}

void WaitMonitor::add_partners(Needs& needs, const Completion& request) const {
  if (needs.partners.empty()) return;
  if (const match::Receive* receive = unmatched_receive(request)) {
    add_senders(needs, members_of(request), receive->matcher(), receive->status.source);
  } else if (request.is_send() && !request.done) {
    needs.partners.set(members_of(request).job_rank(request.status.source));
  } else if (request.kind == Completion::Kind::collective && !request.done) {
    add_partners(needs, static_cast<const collective::Operation&>(request).runner());
  } else {
    needs.partners.clear();  // the engines can finish it with no call of the program's
  }
}

void WaitMonitor::add_partners(Needs& needs, const collective::CollectiveRunner& runner) const {
  const Completion* awaited = runner.awaited();
  awaited != nullptr ? add_partners(needs, *awaited) : needs.partners.clear();
}

// An asynchronous collective goes on whatever the rank's threads wait for, and its next step may
// end another rank's wait. So the rank is blocked only while that collective is too.
std::size_t WaitMonitor::add_background_partners(Needs& needs) const {
  Needs background{std::move(needs.partners)};
  std::uint64_t steps = 0;
  for (const collective::CollectiveRunner& runner : node_->background_runners) {
    add_partners(background, runner);
    steps = collective::add_to_hash(steps, runner.steps_taken());
  }
  needs.partners = std::move(background.partners);
  return steps;
}

void WaitMonitor::add_senders(Needs& needs, const match::Members& group, match::Matcher& matcher,
                              Rank source) const {
  Endpoint& endpoint = node_->runtime.endpoint();
  const collective::GroupOwner* recovery = endpoint.groups.owner();
  const bool is_loss_final = recovery == nullptr || !recovery->can_restart_ranks();
  Rank gone = any_source;
  bool has_other_sender = false;
  const auto add_sender = [&](Rank rank) {
    const transport::Connection* connection = endpoint.peers.find(matcher.job_rank(rank));
    const bool is_lost = is_loss_final && connection != nullptr && connection->error() != success;
    if (!is_lost && !matcher.receiver().is_exhausted(rank)) {
      needs.partners.set(matcher.job_rank(rank));
      has_other_sender |= matcher.job_rank(rank) != endpoint.peers.rank();
    } else if (gone == any_source) {
      gone = rank;
    }
  };
  if (source != any_source) {
    add_sender(source);
  } else if (std::exchange(needs.wildcard_added, &matcher) != &matcher) {
    for (Rank rank = 0; rank < group.size(); ++rank)
      add_sender(matcher.members().rank_of(group.job_rank(rank)));
  }
  if (needs.gone == any_source && !has_other_sender) needs.gone = gone;
}

void WaitMonitor::examine(Completion& request, bool is_owner) {
  if (const auto* operation = collective::Operation::from(&request)) {
    collective::CollectiveRunner& runner = operation->runner();
    return examine(runner, runner.call(), runner.awaited());
  }
  Needs needs = begin_needs();
  add(needs, request);
  const bool is_send = request.is_send();
  if (const auto deadlock = examine(needs, is_send ? Call::Kind::send : Call::Kind::receive)) {
    const std::string call = describe(is_send ? "send to" : "receive from", request.status);
    if (is_owner) request.give_up();
    throw_deadlock(*deadlock, call);
  }
}

Errc WaitMonitor::check_probe(const match::Members& group, match::Matcher& matcher,
                              const Status& pattern, Errc found) {
  const bool has_left = found == Errc::peer_lost && pattern.source != any_source &&
                        matcher.is_leaving(pattern.source);
  if (found != Errc::would_block && !has_left) return found;
  if (!is_due()) return Errc::would_block;
  if (has_left) return Errc::peer_lost;
  Needs needs = begin_needs();
  if (!needs.partners.empty()) add_senders(needs, group, matcher, pattern.source);
  const auto deadlock = find_deadlock(needs, {Call::Kind::probe});
  if (!deadlock) return Errc::would_block;
  if (needs.gone != any_source) return Errc::peer_lost;
  throw_deadlock(*deadlock, describe("probe for", pattern));
}

void WaitMonitor::examine(collective::CollectiveRunner& runner, const Call& call,
                          const Completion* awaited) {
  if (awaited == nullptr) return registration_.reset();
  Needs needs = begin_needs();
  add_partners(needs, *awaited);
  const auto deadlock = find_deadlock(needs, call, runner.steps_taken());
  if (deadlock && !runner.revoke_for_deadlock(call, deadlock->other))
    throw_deadlock(*deadlock, call.describe());
}

std::optional<WaitMonitor::Deadlock> WaitMonitor::examine(Needs& needs, Call::Kind kind) {
  if (needs.first != nullptr && needs.has_lost_all_senders) {
    fail_receive(*needs.first);
    return std::nullopt;
  }
  const auto deadlock = find_deadlock(needs, {kind});
  if (!deadlock || needs.abandoned == nullptr) return deadlock;
  fail_receive(*needs.abandoned, needs.gone);  // only this rank could send, and it is blocked
  return std::nullopt;
}

std::optional<WaitMonitor::Deadlock> WaitMonitor::find_deadlock(Needs& needs, const Call& call,
                                                                std::size_t step) {
  if (!are_collectives_stalled_) step += add_background_partners(needs);
  if (needs.partners.empty()) {
    registration_.reset();
    return std::nullopt;
  }
  const bool ends_if_alone = are_collectives_stalled_ && !node_->background_runners.empty();
  return node_->runtime.endpoint().groups.deadlocks().check(
      registration_,
      {call, step, std::move(needs.partners), needs.gone != any_source, ends_if_alone});
}

// Under recovery it ends the job: a replay could not fail the same call, since by then the message
// that the call lacked may have been sent.
void WaitMonitor::throw_deadlock(const Deadlock& deadlock, const std::string& call) {
  const std::string cycle =
      deadlock.other ? fmt::format("the job's rank {}, which waits in {}",
                                   deadlock.other->rank.value(), deadlock.other->call.describe())
                     : "this rank itself, whose threads all wait";
  const Error failure(
      Errc::invalid_argument,
      fmt::format("{}: deadlock with {}; make the call that it needs first", call, cycle));
  if (collective::GroupOwner* recovery = node_->runtime.endpoint().groups.owner())
    recovery->fail(failure);
  throw Error(failure);
}

}  // namespace oriel::dataplane
