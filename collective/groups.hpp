// An endpoint's groups: their context numbers, their lifetimes, and the records that come for them.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "collective/group.hpp"

namespace oriel::collective {

/// A context number is never used twice, so a record that outlives its group finds no other.
class Groups {
 public:
  Groups(transport::Peers& peers, match::Store& store);

  /// All ranks of the job. It lasts as long as the endpoint.
  Group& world() noexcept { return world_; }
  /// How many others there are, with those that are still finishing.
  [[nodiscard]] std::size_t count() const noexcept { return groups_.size(); }

  /// A first context for a group that is about to be made, unless the numbers have run out.
  std::optional<std::uint32_t> reserve() noexcept;
  /// Makes a group from the first context that each member has reserved. No member may
  /// send in it until all have made it.
  Group& add(match::Members members, std::vector<std::uint32_t> first_contexts);

  /// Once released, a group stays only until its requests have finished.
  void release(Group& group) noexcept;
  /// Passes alarms on and frees what has finished. Returns whether there was any. Not from within
  /// the transport.
  bool sweep() { return !store_.stirred.empty() && sweep_stirred(); }

  /// False means that the records broke the protocol.
  bool on_run(transport::Connection& from, const transport::RunHeader& run, Bytes records,
              pools::Fragment* frame) {
    const std::uint32_t context = run.channel;
    if (context >= contexts_per_group) return on_other_run(from, run, records, frame);
    return world_.matcher_of(context).on_run(from.peer(), run.service, records, frame);
  }
  void on_lost(Rank peer, Errc cause);
  void on_cut_off(Errc cause);

 private:
  static constexpr std::uint32_t contexts_per_group = 2;

  [[nodiscard]] Group* find(std::uint32_t context) const noexcept;
  bool sweep_stirred();
  bool on_other_run(transport::Connection& from, const transport::RunHeader& run, Bytes records,
                    pools::Fragment* frame);
  bool on_refusals(Rank peer, Bytes records);

  transport::Peers& peers_;
  match::Store& store_;
  Group world_;
  boost::unordered_flat_map<std::uint32_t, std::unique_ptr<Group>> groups_;  // by first context
  std::uint32_t next_context_ = contexts_per_group;
};

}  // namespace oriel::collective
