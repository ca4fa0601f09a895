#include "collective/deadlock_detector.hpp"

#include <algorithm>

#include "base/own_threads.hpp"
#include "transport/transport.hpp"

namespace oriel::collective {

using match::ControlRecord;

std::optional<DeadlockDetector::Deadlock> DeadlockDetector::check(Registration& registration,
                                                                  Wait wait) {
  // After a restart under recovery, the registration is that of an earlier engine.
  if (std::ranges::count(waiters_, registration) == 0 || registration->wait != wait) {
    registration = waiters_.emplace_back(std::make_shared<Waiter>(Waiter{std::move(wait)}));
    reset();
  }
  const auto has_ended = [](const Registration& waiter) { return waiter.use_count() == 1; };
  if (std::erase_if(waiters_, has_ended) != 0) reset();
  // Flow control takes several round trips, and may yet move a message without the program.
  if (flow_control_seen_ != store_.flow_control_events) reset();

  const bool will_end = waiters_.size() == 1 && registration->wait.ends_if_alone;
  const bool is_blocked = !will_end && are_threads_blocked();
  registration->events_seen = events_;
  const auto is_stale = [this](const Registration& waiter) { return needs_check(*waiter); };
  if (is_blocked && std::ranges::none_of(waiters_, is_stale)) search();
  return std::exchange(registration->deadlock, std::nullopt);
}

// Once all threads are blocked, only the end of a registered wait can change that.
bool DeadlockDetector::are_threads_blocked() {
  constexpr std::chrono::seconds retry_interval(1);
  const Time now = peers_.transport().now();
  if (has_blocked_threads_ || now < next_thread_check_) return has_blocked_threads_;
  next_thread_check_ = now + retry_interval;
  has_blocked_threads_ = base::are_all_threads_blocked(waiters_.size());
  if (has_blocked_threads_) ++events_;
  return has_blocked_threads_;
}

void DeadlockDetector::reset() {
  constexpr std::chrono::milliseconds quiet_period(40);
  for (const auto& [initiator, visit] : std::exchange(visits_, {})) {
    if (visit.parent) send(*visit.parent, ControlRecord::deadlock_abort, visit.probe);
  }
  flow_control_seen_ = store_.flow_control_events;
  next_thread_check_ = peers_.transport().now() + quiet_period;
  has_blocked_threads_ = false;
}

DeadlockDetector::Priority DeadlockDetector::priority_of(const Wait& wait) noexcept {
  if (wait.call.kind == Call::Kind::free_window) return Priority::window_end;
  if (wait.call.kind == Call::Kind::empty_queue) return Priority::never;
  if (wait.has_no_sender) return Priority::no_sender;
  return wait.partners.count() == 1 ? Priority::one_partner : Priority::any_partner;
}

// The wait with the fewest partners says most about the mistake, and one that only listens least.
const Call& DeadlockDetector::call_to_name() const {
  const auto vagueness = [](const Registration& waiter) {
    return std::pair(waiter->wait.partners.none(), waiter->wait.partners.count());
  };
  return (*std::ranges::min_element(waiters_, {}, vagueness))->wait.call;
}

// Moves each probe that is at this blocked rank one edge on.
void DeadlockDetector::search() {
  const Rank own = peers_.rank();
  Waiter& best = **std::ranges::min_element(
      waiters_, {}, [](const Registration& waiter) { return priority_of(waiter->wait); });
  if (priority_of(best.wait) != Priority::never && !visits_.contains(own)) {
    const Probe probe{.initiator = static_cast<std::uint32_t>(own),
                      .search = ++searches_,
                      .priority = priority_of(best.wait),
                      .call = best.wait.call};
    visits_.emplace(own, Visit{probe});
  }
  for (auto query = queries_.begin(); query != queries_.end();) {
    query =
        accept(query->second, priority_of(best.wait)) ? queries_.erase(query) : std::next(query);
  }

  boost::dynamic_bitset<> partners(best.wait.partners.size());
  for (const Registration& waiter : waiters_) partners |= waiter->wait.partners;
  std::optional<Probe> finished;
  for (auto& [initiator, visit] : visits_) {
    if (!visit.has_probe || ask_next(visit, partners)) continue;
    if (initiator == own) {
      finished = visit.probe;
    } else if (try_send(*visit.parent, ControlRecord::deadlock_reply, visit.probe)) {
      visit = {.probe = visit.probe, .has_probe = false};
    }
  }
  if (!finished) return;

  // With no cycle through this rank, it only waits for a deadlock of others, who will break it.
  if (finished->has_other == 0) {
    best.deadlock = Deadlock{};
  } else if (finished->has_cycle != 0) {
    best.deadlock = Deadlock{finished->other};
  }
  ++events_;
  reset();
}

bool DeadlockDetector::accept(Query query, Priority own_priority) {
  Probe& probe = query.probe;
  const Rank own = peers_.rank();
  const auto initiator = static_cast<Rank>(probe.initiator.value());
  const auto visit = visits_.find(initiator);
  if (visit != visits_.end() && visit->second.probe.search.value() >= probe.search) {
    if (visit->second.probe.search.value() > probe.search) return true;
    if (initiator == own && query.sender != own) probe.has_cycle = 1;
    return try_send(query.sender, ControlRecord::deadlock_reply, probe);
  }
  if (initiator == own) return true;
  if (std::pair(own_priority, own) < std::pair(probe.priority, initiator)) return false;
  const Call& call = call_to_name();
  if (probe.has_other == 0 || (probe.other.call == probe.call && call != probe.call)) {
    probe.other = {call, static_cast<std::uint32_t>(own)};
    probe.has_other = 1;
  }
  visits_.insert_or_assign(initiator, Visit{probe, query.sender});
  return true;
}

// Asking one partner at a time opens few connections, even for a wildcard receive in a large job.
bool DeadlockDetector::ask_next(Visit& visit, const boost::dynamic_bitset<>& partners) {
  const std::size_t next =
      visit.partner ? partners.find_next(*visit.partner) : partners.find_first();
  if (next == boost::dynamic_bitset<>::npos) return false;
  if (try_send(static_cast<Rank>(next), ControlRecord::deadlock_query, visit.probe)) {
    visit.partner = static_cast<Rank>(next);
    visit.has_probe = false;
  }
  return true;
}

// A probe must not overtake a message that still waits for room.
bool DeadlockDetector::try_send(Rank to, ControlRecord kind, const Probe& probe) {
  if (peers_.connect(to).has_unsent()) return false;
  send(to, kind, probe);
  return true;
}

void DeadlockDetector::send(Rank to, ControlRecord kind, const Probe& probe) {
  match::post_job_control(peers_.connect(to), kind, match::Control{}, probe);
}

bool DeadlockDetector::on_record(Rank sender, ControlRecord kind, Bytes body) {
  const auto* in_frame = take<Probe>(body);
  if (in_frame == nullptr) return false;
  const Probe probe = *in_frame;  // on shared memory the peer can still change the record
  if (probe.initiator >= static_cast<std::uint32_t>(peers_.size())) return false;
  const auto initiator = static_cast<Rank>(probe.initiator.value());
  ++events_;
  if (kind == ControlRecord::deadlock_query) {
    Query& held = queries_.try_emplace(initiator, Query{sender, probe}).first->second;
    if (held.probe.search.value() <= probe.search) held = {sender, probe};
    return true;
  }
  const auto found = visits_.find(initiator);
  if (found == visits_.end()) return true;
  Visit& visit = found->second;
  if (visit.probe.search != probe.search || visit.partner != sender || visit.has_probe) return true;
  if (kind == ControlRecord::deadlock_reply) {
    visit.probe = probe;
    visit.has_probe = true;
  } else {
    if (visit.parent) send(*visit.parent, kind, probe);
    visits_.erase(found);
  }
  return true;
}

}  // namespace oriel::collective
