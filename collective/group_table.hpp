// An endpoint's groups: their context ids, their lifetimes, and the records that come for them.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "collective/deadlock_detector.hpp"
#include "collective/departure.hpp"
#include "collective/group.hpp"

namespace oriel::collective {

/// Recovery, which makes the groups itself, with the same context ids on every rank.
class GroupOwner {
 public:
  /// Whether an unknown context is one that this rank has yet to make. If so, a record for it makes
  /// it.
  [[nodiscard]] virtual bool expects(std::uint32_t context) const noexcept = 0;
  /// Some context was scheduled. This is called after the transport's poll.
  virtual void on_scheduled() = 0;
  virtual void on_lost() noexcept = 0;
  /// Whether a rank that is lost may still come back.
  [[nodiscard]] virtual bool can_restart_ranks() const noexcept = 0;
  /// Fails every operation and every later call.
  virtual void fail(const Error& error) = 0;

 protected:
  ~GroupOwner() = default;
};

/// A context id is never reused, so a record that outlives its group cannot reach another.
class GroupTable {
 public:
  static constexpr std::uint32_t contexts_per_group = 2;

  GroupTable(transport::Peers& peers, match::MessageStore& store);

  /// All ranks of the job. It lasts as long as the endpoint.
  Group& world() noexcept { return world_; }

  /// A first context for a group that is about to be made, unless the numbers have run out.
  std::optional<std::uint32_t> reserve() noexcept;
  /// Makes a group from the first context that each member has reserved. No member may
  /// send in it until all have made it.
  Group& add(match::Members members, std::vector<std::uint32_t> first_contexts);

  /// Null for the world's contexts too.
  [[nodiscard]] Group* find(std::uint32_t context) const noexcept;

  /// With an owner, `at` makes the groups, and `reserve` and `add` are not used.
  void set_owner(GroupOwner& owner) noexcept { owner_ = &owner; }
  /// Null unless one has been set.
  [[nodiscard]] GroupOwner* owner() const noexcept { return owner_; }
  /// For the owner: a group of the whole job, which is made if need be.
  Group& at(std::uint32_t context);

  /// The group ends as soon as its collectives have finished, and is freed once no request points
  /// to it. See `CallHistory::end`.
  void release(Group& group, bool is_checked = false);
  /// This rank makes no more calls in any group, and the others' calls that need it fail. It may be
  /// called again.
  void leave_job();
  DeadlockDetector& deadlocks() noexcept { return deadlocks_; }
  Departure& departure() noexcept { return departure_; }
  /// The first mismatch that was found too late for any call to fail.
  [[nodiscard]] const std::optional<Mismatch>& late_mismatch() const noexcept {
    return late_mismatch_;
  }
  /// Handles the notices of the scheduled contexts, and frees the groups that have finished.
  /// Returns whether any was scheduled. It must not be called from within the transport.
  bool run_scheduled() { return !store_.scheduled_contexts.empty() && run_scheduled_contexts(); }

  /// False means that the records broke the protocol.
  bool on_run(transport::Connection& from, const transport::RunHeader& run, Bytes records,
              pools::Fragment* frame) {
    const std::uint32_t context = run.channel;
    if (context >= contexts_per_group) return on_other_run(from, run, records, frame);
    return world_.matcher_of(context).on_run(from.peer(), run.service, records, frame);
  }
  void on_opened(Rank peer);
  void on_lost(Rank peer, Errc cause);
  void on_disconnected(Errc cause);

 private:
  Group& emplace(match::Members members, std::vector<std::uint32_t> first_contexts);
  bool run_scheduled_contexts();
  bool on_other_run(transport::Connection& from, const transport::RunHeader& run, Bytes records,
                    pools::Fragment* frame);
  bool on_job_records(Rank peer, Bytes records);
  void on_context_closed(Rank peer, std::uint32_t context);
  void on_left(Rank peer);
  void process_notices(Group& group);

  /// Calls `visit(group, rank)` for the world and each other group that has `peer`.
  template <class Visit>
  void for_each_with(Rank peer, Visit visit) {
    visit(world_, peer);
    for (const auto& [first_context, group] : groups_) {
      const Rank rank = group->members().rank_of(peer);
      if (rank != match::Members::not_a_member) visit(*group, rank);
    }
  }

  transport::Peers& peers_;
  match::MessageStore& store_;
  Group world_;
  boost::unordered_flat_map<std::uint32_t, std::unique_ptr<Group>> groups_;  // by first context
  std::uint32_t next_context_ = contexts_per_group;
  GroupOwner* owner_ = nullptr;
  Departure departure_{peers_};
  DeadlockDetector deadlocks_{peers_, store_};
  std::optional<Mismatch> late_mismatch_;
};

}  // namespace oriel::collective
