// Which of a server's ranks goes to the next client.
#pragma once

#include <boost/circular_buffer.hpp>
#include <cstdint>
#include <set>
#include <tuple>
#include <vector>

#include "transport/peers.hpp"

namespace oriel::transport {

/// The server may reply late even when no hold shows it, so a freed rank is not reused soon: the
/// choice is among the half that has been free longest. Of those, it is the oldest with the weakest
/// hold. No call takes more than logarithmic time.
class FreeRanks {
 public:
  /// The ranks from `client_rank` up to `size` start free.
  explicit FreeRanks(Rank size) : history_(size), newer_half_(size) {
    for (Rank rank = client_rank; rank < size; ++rank) give_back(rank);
  }

  [[nodiscard]] bool empty() const noexcept { return older_half_.empty(); }

  Rank take() {
    const Rank rank = std::get<Rank>(older_half_.extract(older_half_.begin()).value());
    rebalance();
    return rank;
  }
  void give_back(Rank rank) {
    history_[rank].freed = ++frees_;
    newer_half_.push_back(rank);
    rebalance();
  }
  /// The rank may be free or taken.
  void hold(Rank rank, RankHold reason) noexcept {
    if (history_[rank].hold == reason) return;
    auto node = older_half_.extract(preference(rank));
    history_[rank].hold = reason;
    if (!node) return;
    node.value() = preference(rank);
    older_half_.insert(std::move(node));
  }

 private:
  struct History {
    std::uint64_t freed = 0;  // when, as a count of `give_back` calls
    RankHold hold = RankHold::none;
  };
  using Preference = std::tuple<RankHold, std::uint64_t, Rank>;

  [[nodiscard]] Preference preference(Rank rank) const noexcept {
    return {history_[rank].hold, history_[rank].freed, rank};
  }
  void rebalance() {
    for (; !newer_half_.empty() && older_half_.size() <= newer_half_.size();
         newer_half_.pop_front()) {
      older_half_.insert(preference(newer_half_.front()));
    }
  }

  std::vector<History> history_;
  std::set<Preference> older_half_;
  boost::circular_buffer<Rank> newer_half_;  // oldest first
  std::uint64_t frees_ = 0;
};

}  // namespace oriel::transport
