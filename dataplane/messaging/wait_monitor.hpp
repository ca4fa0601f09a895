// Ends the waits that nothing else ever would.
#pragma once

#include <optional>

#include "collective/group.hpp"

namespace oriel::dataplane {

struct NodeCore;

/// One call's wait. Each of its steps that would block shows it what it waits for, and every 50 ms
/// it looks whether that can still come. So a short wait pays only a comparison.
///
/// A receive from a rank that has left stays posted, since a program may well keep one for each
/// worker and wait for any. It fails here, once a wait depends on it. All calls need the engine.
class WaitMonitor {
 public:
  WaitMonitor(NodeCore& node, Deadline deadline) noexcept : node_(&node), until_(deadline.when()) {}

  [[nodiscard]] NodeCore& node() const noexcept { return *node_; }

  /// For a wait that needs the unfinished `request`. That completes with `peer_lost` if no message
  /// can come for it. Throws `invalid_argument` for a deadlock, after giving the request up if it
  /// `is_own`.
  void check_request(base::Completion& request, bool is_own = false) {
    if (is_due()) [[unlikely]]
      look_at(request, is_own);
  }

  /// Likewise for a wait that needs all of `requests`, of which the first is unfinished. `state_of`
  /// gives each one's state, or null.
  template <class Requests, class StateOf>
  void check_all(const Requests& requests, StateOf state_of) {
    if (!is_due()) return;
    for (auto& request : requests) {
      base::Completion* state = state_of(request);
      if (state != nullptr && is_hopeless(*state)) return end(*state);
    }
    look_at(*state_of(requests.front()), false);
  }

  /// For a wait that needs one of `requests`, of which `state_of` gives the unfinished state, or
  /// null for one that does not count. The first completes with `peer_lost` if no message can come
  /// for any.
  template <class Requests, class StateOf>
  void check_any(Requests& requests, StateOf state_of) {
    if (!is_due()) return;
    base::Completion* first = nullptr;
    for (auto& request : requests) {
      base::Completion* state = state_of(request);
      if (state != nullptr && !is_hopeless(*state)) return;
      if (first == nullptr) first = state;
    }
    if (first != nullptr) end(*first);
  }

  /// Gives a probe's outcome, given what its look has `found`.
  Errc check_probe(match::Matcher& matcher, const Status& pattern, Errc found);

  /// For a collective that cannot go on. A deadlock raises the group's alarm.
  void check_collective(collective::Group& group) {
    if (is_due()) [[unlikely]]
      look_at(group);
  }
  /// Likewise for a window's `signal`, which is a receive among the group's collectives.
  void check_signal(collective::Group& group, const base::Completion& signal);

 private:
  static constexpr std::chrono::milliseconds interval{50};

  // Most waits are over before their third step.
  bool is_due() noexcept { return ++steps_ > 2 && is_time_to_look(); }
  bool is_time_to_look() noexcept;
  void look_at(base::Completion& request, bool is_own);
  void look_at(collective::Group& group);
  [[nodiscard]] bool is_hopeless(base::Completion& request);
  [[nodiscard]] bool has_no_senders(match::Matcher& matcher, Tag tag);
  void end(base::Completion& request);
  [[nodiscard]] bool is_alone();
  /// `step` tells the requests of one wait apart. The other call comes with its rank in the job.
  std::optional<collective::RankCall> find_deadlock(const collective::Call& call,
                                                    const base::Completion& request,
                                                    std::size_t step);

  NodeCore* node_;
  Time until_;
  Time next_look_;
  std::uint64_t steps_ = 0;
  unsigned looks_ = 0;
  bool is_alone_ = false;
  const base::Completion* blocked_on_ = nullptr;
  std::size_t blocked_step_ = 0;
};

}  // namespace oriel::dataplane
