// Fails a blocking call that nothing else would ever end.
#pragma once

#include <boost/dynamic_bitset.hpp>
#include <cstdint>
#include <optional>
#include <string>

#include "collective/deadlock_detector.hpp"
#include "collective/group.hpp"

namespace oriel::dataplane {

struct NodeCore;

/// Watches one blocking call. Each step of the call that would block passes it what it waits for,
/// and every 50 ms it checks whether that can still come. A short wait pays only for a counter.
///
/// A receive from a rank that has left stays posted, since a program may keep one for each worker
/// and wait for any. It completes with `peer_lost` here, once a wait depends on it.
///
/// A wait with no deadline that lasts for 200 ms also joins the `DeadlockDetector`. If it is chosen
/// to end a deadlock, a check throws `invalid_argument`. All calls need the engine.
class WaitMonitor {
 public:
  WaitMonitor(NodeCore& node, Deadline deadline) noexcept : node_(&node), until_(deadline.when()) {}
  /// For a wait under recovery that gives the asynchronous collectives no steps. The engine takes
  /// none there either, so they can end nobody's wait. While any is unfinished, the wait must end
  /// by itself once its thread is the only one that can run.
  static WaitMonitor without_collective_steps(NodeCore& node, Deadline deadline = {}) noexcept {
    WaitMonitor monitor(node, deadline);
    monitor.are_collectives_stalled_ = true;
    return monitor;
  }

  [[nodiscard]] NodeCore& node() const noexcept { return *node_; }

  /// For a wait that needs the unfinished `request`. If the call `is_owner` of it, it is given up
  /// before a deadlock is thrown.
  void check_request(base::Completion& request, bool is_owner = false) {
    if (is_due()) [[unlikely]]
      examine(request, is_owner);
  }

  /// For a wait that needs all of `requests`, of which the first is unfinished. `state_of` gives
  /// each one's completion, or null.
  template <class Requests, class StateOf>
  void check_all(const Requests& requests, StateOf state_of) {
    if (!is_due()) return;
    for (auto& request : requests) {
      base::Completion* state = state_of(request);
      if (state != nullptr && has_lost_sender(*state)) return fail_receive(*state);
    }
    examine(*state_of(requests.front()), false);
  }

  /// For a wait that needs one of `requests`. `state_of` gives each one's unfinished completion, or
  /// null if it is inactive. The first fails only once no message can come for any.
  template <class Requests, class StateOf>
  void check_any(Requests& requests, StateOf state_of) {
    if (!is_due()) return;
    Needs needs = begin_needs();
    for (auto& request : requests) {
      if (base::Completion* state = state_of(request)) add(needs, *state);
    }
    using Kind = collective::Call::Kind;
    if (const auto deadlock = examine(needs, needs.first ? Kind::wait_any : Kind::empty_queue))
      throw_deadlock(*deadlock, "wait for any request");
  }

  /// Gives the outcome of one step of a probe in `group`, in which `Receiver::probe` gave `found`.
  Errc check_probe(const match::Members& group, match::Matcher& matcher, const Status& pattern,
                   Errc found);

  /// For a collective that cannot go on. A deadlock revokes the group, unless it is a logged one.
  void check_collective(collective::CollectiveRunner& runner) {
    if (is_due()) [[unlikely]]
      examine(runner, runner.call(), runner.awaited());
  }
  /// Likewise for a window's post or complete `signal`, a receive among the group's collectives.
  void check_signal(collective::Group& group, const base::Completion& signal) {
    if (is_due()) examine(group, {collective::Call::Kind::signal}, &signal);
  }

 private:
  using Deadlock = collective::DeadlockDetector::Deadlock;

  /// What could end the wait.
  struct Needs {
    /// The job's ranks whose calls could. Its size is 0 if the wait cannot join the detector.
    boost::dynamic_bitset<> partners;
    base::Completion* first = nullptr;
    bool has_lost_all_senders = true;
    /// The first receive whose senders, apart from this rank, are all gone, and one of them.
    base::Completion* abandoned = nullptr;
    Rank gone = any_source;
    const match::Matcher* wildcard_added = nullptr;
  };

  // Most waits are over before their third step.
  bool is_due() noexcept { return ++steps_ > 2 && has_interval_passed(); }
  bool has_interval_passed() noexcept;

  [[nodiscard]] Needs begin_needs() const;
  void add(Needs& needs, base::Completion& request) const;
  void add_partners(Needs& needs, const base::Completion& request) const;
  void add_partners(Needs& needs, const collective::CollectiveRunner& runner) const;
  /// Returns a number that changes whenever one of those collectives takes a step.
  std::size_t add_background_partners(Needs& needs) const;
  void add_senders(Needs& needs, const match::Members& group, match::Matcher& matcher,
                   Rank source) const;

  void examine(base::Completion& request, bool is_owner);
  void examine(collective::CollectiveRunner& runner, const collective::Call& call,
               const base::Completion* awaited);
  /// Fails a receive if the wait has no sender left. Otherwise it is `find_deadlock`.
  std::optional<Deadlock> examine(Needs& needs, collective::Call::Kind kind);
  std::optional<Deadlock> find_deadlock(Needs& needs, const collective::Call& call,
                                        std::size_t step = 0);
  [[noreturn]] void throw_deadlock(const Deadlock& deadlock, const std::string& call);

  /// Whether it is an unmatched receive that names a rank which has left, with no message for it.
  static bool has_lost_sender(const base::Completion& request) noexcept;
  /// `gone` is the rank that a wildcard has lost.
  static void fail_receive(base::Completion& request, Rank gone = any_source);

  NodeCore* node_;
  Time until_;
  Time next_check_;
  std::uint32_t steps_ = 0;
  // They share a word, which every blocking call has to clear.
  std::uint32_t intervals_ : 31 = 0;
  bool are_collectives_stalled_ : 1 = false;
  collective::DeadlockDetector::Registration registration_;
};

}  // namespace oriel::dataplane
