#include "collective/algorithms/topology.hpp"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <numeric>

namespace oriel::collective {

void Topology::set_hosts(std::span<const int> hosts) {
  boost::unordered_flat_map<int, int> numbers;
  for (const int host : hosts) numbers.try_emplace(host, static_cast<int>(numbers.size()));
  const int count = static_cast<int>(numbers.size());
  if (count <= 1 || count == self_.size) return;

  std::vector<int> sizes(count);
  for (Rank rank = 0; rank < self_.size; ++rank) {
    const int host = numbers[hosts[rank]];
    if (sizes[host] == 0) leaders_.push_back(rank);
    places_.push_back({host, sizes[host]++});
  }
  starts_.resize(count + 1);
  std::partial_sum(sizes.begin(), sizes.end(), starts_.begin() + 1);

  by_host_.resize(self_.size);
  if (std::ranges::count(sizes, sizes[0]) == count) by_local_index_.resize(self_.size);
  for (Rank rank = 0; rank < self_.size; ++rank) {
    const auto [host, index] = places_[rank];
    by_host_[starts_[host] + index] = rank;
    if (has_equal_hosts()) by_local_index_[index * count + host] = rank;
  }
  host_ = places_[self_.rank].host;
  position_ = starts_[host_] + places_[self_.rank].index;
  is_in_rank_order_ = std::ranges::is_sorted(by_host_);
}

}  // namespace oriel::collective
