// A group's members, and the id of each one's matching contexts.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <memory>
#include <oriel/types.hpp>
#include <utility>
#include <vector>

#include "transport/peers.hpp"

namespace oriel::match {

/// Translates between a group's ranks and the job's. It never changes, so any thread may read it,
/// and its copies share one list.
class Members {
 public:
  /// The whole job, in its order.
  explicit Members(int size) noexcept : size_(size) {}
  explicit Members(std::vector<Rank> job_ranks) : size_(static_cast<int>(job_ranks.size())) {
    auto list = std::make_shared<List>();
    for (Rank rank = 0; rank < size_; ++rank) list->ranks.emplace(job_ranks[rank], rank);
    list->job_ranks = std::move(job_ranks);
    list_ = std::move(list);
  }

  static constexpr Rank not_a_member = -1;

  [[nodiscard]] int size() const noexcept { return size_; }
  [[nodiscard]] Rank job_rank(Rank rank) const noexcept {
    return list_ ? list_->job_ranks[rank] : rank;
  }
  /// The reverse, or `not_a_member`.
  [[nodiscard]] Rank rank_of(Rank job_rank) const noexcept {
    if (!list_) return job_rank;
    const auto found = list_->ranks.find(job_rank);
    return found == list_->ranks.end() ? not_a_member : found->second;
  }

 private:
  struct List {
    std::vector<Rank> job_ranks;
    boost::unordered_flat_map<Rank, Rank> ranks;
  };

  int size_;
  std::shared_ptr<const List> list_;
};

/// A group has two matching contexts, with an even id and the next, so that no receive of the
/// program's can match a collective's message.
enum class Space : std::uint8_t { messages, collectives };

/// Each member chooses its own ids, so no agreement is needed. A record carries its receiver's id.
struct ContextMap {
  transport::Peers& peers;
  Members members;
  std::vector<std::uint32_t> first_contexts;  ///< Each member's id for `Space::messages`.

  [[nodiscard]] transport::Connection& connect(Rank rank) const {
    return peers.connect(members.job_rank(rank));
  }
  [[nodiscard]] std::uint32_t context_at(Rank rank, Space space) const noexcept {
    return first_contexts[rank] + static_cast<std::uint32_t>(space);
  }
};

}  // namespace oriel::match
