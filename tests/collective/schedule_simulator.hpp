// Runs every rank's schedule of one collective, with no engines, and measures what it costs.
#pragma once

#include <algorithm>
#include <iterator>
#include <optional>
#include <vector>

#include "collective/algorithms/plan.hpp"

namespace oriel::simulation {

/// A send completes only once its receive has matched it, so no schedule may count on buffering.
class ScheduleSimulator {
 public:
  struct Traffic {
    std::size_t sent = 0;
    std::size_t received = 0;
    std::size_t messages_received = 0;
  };
  struct Cost {
    int steps = 0;  ///< On the longest chain of messages that wait for each other.
    std::vector<Traffic> of_ranks;
    std::vector<Traffic> of_hosts;  ///< Only what crosses between them.
  };

  /// `hosts` has each rank's, numbered from 0.
  explicit ScheduleSimulator(std::vector<int> hosts) : hosts_(std::move(hosts)) {
    const int size = static_cast<int>(hosts_.size());
    ranks_.reserve(size);
    for (Rank rank = 0; rank < size; ++rank) {
      ranks_.push_back({collective::Topology({rank, size})});
      ranks_.back().topology.set_hosts(hosts_);
    }
  }

  /// False if some rank never finishes, fails, or gets a message of the wrong size.
  bool run(std::span<const collective::Arguments> calls) {
    for (Rank rank = 0; rank < std::ssize(ranks_); ++rank) {
      State& state = ranks_[rank];
      state.rest = plan_in(state.schedule, rank, calls[rank]);
    }
    moves_data_ = true;
    return run_schedules();
  }

  /// Gives nothing in those cases. It moves no data, so one schedule's scratch memory serves all
  /// ranks, and the calls' buffers may come from `addresses_for`.
  std::optional<Cost> measure(std::span<const collective::Arguments> calls) {
    const auto is_not_local = [](const Action& action) {
      return action.kind <= Action::Kind::wait;
    };
    for (Rank rank = 0; rank < std::ssize(ranks_); ++rank) {
      State& state = ranks_[rank];
      state.messages.clear();
      std::ranges::copy_if(plan_in(ranks_[0].schedule, rank, calls[rank]),
                           std::back_inserter(state.messages), is_not_local);
      state.rest = state.messages;
    }
    moves_data_ = false;
    return run_schedules() ? std::optional(cost_) : std::nullopt;
  }

  /// Room for the buffers of calls that are only measured. It lasts until the next call.
  template <class T>
  std::span<T> addresses_for(std::size_t count) {
    addresses_.resize(std::max(addresses_.size(), count * sizeof(T)));
    return {reinterpret_cast<T*>(addresses_.data()), count};
  }

 private:
  using Action = collective::Action;

  struct State {
    collective::Topology topology;
    collective::Schedule schedule{};
    std::vector<Action> messages{};  // for `measure`, with the waits between them
    std::span<const Action> rest{};
    std::vector<const Action*> unmatched{};
    int clock = 0;
    int step_end = 0;
  };

  std::span<const Action> plan_in(collective::Schedule& schedule, Rank rank,
                                  const collective::Arguments& call) {
    schedule.reset({collective::Call::of(call), static_cast<std::uint32_t>(rank)}, call.combiner);
    plan(schedule, ranks_[rank].topology, call);
    return schedule.actions();
  }

  bool run_schedules() {
    is_wrong_ = false;
    cost_ = {0, std::vector<Traffic>(ranks_.size()),
             std::vector<Traffic>(std::ranges::max(hosts_) + 1)};
    for (Rank rank = 0; rank < std::ssize(ranks_); ++rank) {
      ranks_[rank].clock = ranks_[rank].step_end = 0;
      ranks_[rank].unmatched.clear();
      ready_.push_back(rank);
    }
    while (!ready_.empty()) {
      const Rank rank = ready_.back();
      ready_.pop_back();
      take_steps(rank);
    }
    return !is_wrong_ && std::ranges::all_of(ranks_, [](const State& state) {
      return state.rest.empty() && state.unmatched.empty();
    });
  }

  void take_steps(Rank rank) {
    State& state = ranks_[rank];
    for (; !state.rest.empty(); state.rest = state.rest.subspan(1)) {
      const Action& action = state.rest.front();
      if (action.kind == Action::Kind::wait) {
        if (!state.unmatched.empty()) return;
        state.clock = state.step_end;
      } else if (action.kind == Action::Kind::send || action.kind == Action::Kind::receive) {
        post(rank, action);
      } else {
        is_wrong_ |= !state.schedule.perform(action);
      }
    }
  }

  void post(Rank rank, const Action& action) {
    std::vector<const Action*>& others = ranks_[action.peer].unmatched;
    const auto other = std::ranges::find_if(others, [&](const Action* candidate) {
      return candidate->peer == rank && candidate->kind != action.kind;
    });
    if (other == others.end()) return ranks_[rank].unmatched.push_back(&action);
    action.kind == Action::Kind::send ? transfer(action, **other) : transfer(**other, action);
    others.erase(other);
    if (others.empty()) ready_.push_back(action.peer);
  }

  void transfer(const Action& send, const Action& receive) {
    const Rank from = receive.peer;
    const Rank to = send.peer;
    is_wrong_ |= send.size != receive.size;
    if (moves_data_ && !is_wrong_) copy_bytes(receive.target, {send.source, send.size});
    const int end = std::max(ranks_[from].clock, ranks_[to].clock) + 1;
    for (int* latest : {&ranks_[from].step_end, &ranks_[to].step_end, &cost_.steps}) {
      *latest = std::max(*latest, end);
    }
    const auto count = [&](Traffic& sender, Traffic& receiver) {
      sender.sent += send.size;
      receiver.received += send.size;
      ++receiver.messages_received;
    };
    count(cost_.of_ranks[from], cost_.of_ranks[to]);
    if (hosts_[from] != hosts_[to]) count(cost_.of_hosts[hosts_[from]], cost_.of_hosts[hosts_[to]]);
  }

  std::vector<int> hosts_;
  std::vector<State> ranks_;
  std::vector<Rank> ready_;
  std::vector<std::byte> addresses_;
  bool moves_data_ = false;
  bool is_wrong_ = false;
  Cost cost_;
};

}  // namespace oriel::simulation
