// Which of a group's ranks share a host, and the subgroups that an algorithm can run among.
#pragma once

#include <oriel/types.hpp>
#include <span>
#include <vector>

namespace oriel::collective {

struct GroupMembership {
  Rank rank;
  int size;
};

/// Some of a group's ranks, in the order that an algorithm takes them.
struct Subgroup {
  /// Brings an index that is less than one turn out back into the subgroup.
  [[nodiscard]] int wrap(int i) const noexcept {
    return i < 0 ? i + size : i < size ? i : i - size;
  }
  [[nodiscard]] Rank at(int i) const noexcept { return ranks.empty() ? wrap(i) : ranks[wrap(i)]; }
  [[nodiscard]] Rank ahead(int distance) const noexcept { return at(index + distance); }

  int size;
  int index;                      ///< This rank's.
  std::span<const Rank> ranks{};  ///< Empty if each index is its own rank.
};

/// Hosts are numbered in the order of their lowest ranks, which are their *leaders*. A rank's
/// *local index* is its place among the ranks of its host.
class Topology {
 public:
  /// One level: all ranks are alike, as on one host or with a host for each.
  explicit Topology(GroupMembership self) noexcept : self_(self), position_(self.rank) {}
  /// Call it at most once. `hosts` has a number for each rank, equal for those that share a host.
  void set_hosts(std::span<const int> hosts);

  [[nodiscard]] GroupMembership membership() const noexcept { return self_; }
  [[nodiscard]] bool has_two_levels() const noexcept { return !by_host_.empty(); }
  /// Whether there are two levels, and every host has as many ranks.
  [[nodiscard]] bool has_equal_hosts() const noexcept { return !by_local_index_.empty(); }
  /// Whether each host's ranks are consecutive.
  [[nodiscard]] bool is_in_rank_order() const noexcept { return is_in_rank_order_; }

  /// With one level, all ranks count as one host.
  [[nodiscard]] int hosts() const noexcept {
    return has_two_levels() ? static_cast<int>(leaders_.size()) : 1;
  }
  [[nodiscard]] int own_host() const noexcept { return host_; }
  /// A host's first index in `by_host`. For `hosts()`, the group's size.
  [[nodiscard]] int start_of(int host) const noexcept {
    return has_two_levels() ? starts_[host] : host * self_.size;
  }
  struct Place {
    int host;
    int index;
  };
  [[nodiscard]] Place place_of(Rank rank) const noexcept {
    return has_two_levels() ? places_[rank] : Place{0, rank};
  }

  [[nodiscard]] Subgroup all() const noexcept { return {self_.size, self_.rank}; }
  /// All ranks, one host after another.
  [[nodiscard]] Subgroup by_host() const noexcept { return {self_.size, position_, by_host_}; }

  // These need two levels.

  /// The ranks on this host.
  [[nodiscard]] Subgroup local() const noexcept {
    const int size = starts_[host_ + 1] - starts_[host_];
    return {size, position_ - starts_[host_], std::span(by_host_).subspan(starts_[host_], size)};
  }
  [[nodiscard]] bool is_leader() const noexcept { return position_ == starts_[host_]; }
  [[nodiscard]] Subgroup leaders() const noexcept { return {hosts(), host_, leaders_}; }

  // These need equal hosts.

  /// All ranks: those with local index 0, then those with 1, and so on.
  [[nodiscard]] std::span<const Rank> by_local_index() const noexcept { return by_local_index_; }
  /// The rank of each host that has the same local index as this one.
  [[nodiscard]] Subgroup cross_host() const noexcept {
    return {hosts(), host_, by_local_index().subspan(local().index * hosts(), hosts())};
  }

 private:
  GroupMembership self_;
  int position_;  // in `by_host`
  int host_ = 0;
  bool is_in_rank_order_ = true;
  std::vector<Place> places_;
  std::vector<Rank> by_host_;
  std::vector<int> starts_;
  std::vector<Rank> leaders_;
  std::vector<Rank> by_local_index_;
};

}  // namespace oriel::collective
