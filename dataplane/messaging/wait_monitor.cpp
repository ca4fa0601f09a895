#include "dataplane/messaging/wait_monitor.hpp"

#include <fmt/core.h>

#include "base/own_threads.hpp"
#include "dataplane/messaging/errors.hpp"
#include "dataplane/messaging/node_core.hpp"
#include "recovery/logged_request.hpp"

namespace oriel::dataplane {
namespace {

using collective::Call;
using collective::RankCall;

// The receive that does a request's matching, or null.
match::Receive* receive_of(base::Completion& request) noexcept {
  if (!request.is_receive()) return nullptr;
  if (match::Request::is_one(request)) return static_cast<match::Receive*>(&request);
  return static_cast<recovery::LoggedRequest&>(request).inner;
}

void raise_for_deadlock(collective::Group& group, const Call& call, RankCall other) {
  const Rank rank = group.members().rank_of(static_cast<Rank>(other.rank.value()));
  if (rank != match::Members::not_a_member) other.rank = static_cast<std::uint32_t>(rank);
  group.revocation().revoke({{call, static_cast<std::uint32_t>(group.membership().rank)}, other});
}

}  // namespace

// A wait that is about to time out is a poll, and has only that to say.
[[gnu::noinline]] bool WaitMonitor::is_time_to_look() noexcept {
  const Time now = node_->runtime.engine().now();
  if (now < next_look_) return false;
  next_look_ = now + interval;
  return looks_++ != 0 && until_ >= next_look_;
}

// Another thread could make the call that is missing, so only a program's sole thread can be sure.
// That one cannot start another while it waits, though its `while_waiting` may send. A replay could
// not repeat the verdict, since it delivers early what the rank later sent to itself.
bool WaitMonitor::is_alone() {
  constexpr unsigned first_look = 4;
  constexpr unsigned looks_between = 20;
  if (until_ != Time::max() || !node_->has_plain_waits) return false;
  if (!is_alone_ && looks_ % looks_between == first_look)
    is_alone_ = base::is_program_single_threaded();
  return is_alone_;
}

bool WaitMonitor::has_no_senders(match::Matcher& matcher, Tag tag) {
  return is_alone() && matcher.has_no_senders(tag);
}

bool WaitMonitor::is_hopeless(base::Completion& request) {
  const match::Receive* receive = request.done ? nullptr : receive_of(request);
  if (receive == nullptr || receive->message != nullptr) return false;
  const Status& pattern = receive->status;
  return pattern.source == any_source ? has_no_senders(receive->matcher(), pattern.tag)
                                      : receive->matcher().receiver().is_exhausted(pattern.source);
}

void WaitMonitor::end(base::Completion& request) {
  match::Receive& receive = *receive_of(request);
  receive.matcher().receiver().withdraw(receive);
  receive.finish(Errc::peer_lost);
}

void WaitMonitor::look_at(base::Completion& request, bool is_own) {
  if (is_hopeless(request)) return end(request);
  if (!match::Request::is_one(request)) return;
  const bool is_send = request.kind == base::Completion::Kind::send;
  const auto other = find_deadlock({is_send ? Call::Kind::send : Call::Kind::receive}, request, 0);
  if (!other) return;
  const std::string what = describe(is_send ? "send to" : "receive from", request.status);
  if (is_own) request.give_up();
  throw Error(Errc::invalid_argument,
              fmt::format("{}: deadlock with the job's rank {}, which waits in {}; make the call "
                          "that it needs first",
                          what, other->rank.value(), other->call.describe()));
}

Errc WaitMonitor::check_probe(match::Matcher& matcher, const Status& pattern, Errc found) {
  const bool is_named = pattern.source != any_source;
  const bool has_left = found == Errc::peer_lost && is_named && matcher.is_leaving(pattern.source);
  if (found != Errc::would_block && !has_left) return found;
  const bool is_over = is_due() && (is_named ? has_left : has_no_senders(matcher, pattern.tag));
  return is_over ? Errc::peer_lost : Errc::would_block;
}

void WaitMonitor::look_at(collective::Group& group) {
  const base::Completion* request = group.awaited();
  if (request == nullptr) return;
  if (const auto other = find_deadlock(group.call(), *request, group.step())) {
    raise_for_deadlock(group, group.call(), *other);
  }
}

void WaitMonitor::check_signal(collective::Group& group, const base::Completion& signal) {
  constexpr Call call{Call::Kind::signal};
  if (!is_due()) return;
  if (const auto other = find_deadlock(call, signal, 0)) raise_for_deadlock(group, call, *other);
}

// A window's end waits for ranks that may still use it, so any other call in the cycle fails in its
// place. Of the other calls, one that differs from this one says most about the mistake.
std::optional<RankCall> WaitMonitor::find_deadlock(const Call& call,
                                                   const base::Completion& request,
                                                   std::size_t step) {
  const base::Completion* before = std::exchange(blocked_on_, nullptr);
  if (!is_alone()) return {};
  match::Matcher& matcher = static_cast<const match::Request&>(request).matcher();
  if (!matcher.awaits_peers_call(static_cast<const match::Request&>(request))) return {};
  collective::DeadlockDetector& detector = node_->runtime.endpoint().groups.deadlocks();
  blocked_on_ = &request;
  if (std::exchange(blocked_step_, step) != step || before != &request) {
    detector.begin(call, matcher.job_rank(request.status.source));
  }
  const auto cycle = detector.look();
  if (!cycle || cycle->empty()) return {};
  auto other = std::ranges::find_if(*cycle, [&](const auto& wait) { return wait.call != call; });
  if (other != cycle->end() && call.kind == Call::Kind::free_window) return {};
  if (other == cycle->end()) other = cycle->begin();
  return RankCall{other->call, other->rank};
}

}  // namespace oriel::dataplane
