#include "rma/target/memory_quota.hpp"

#include <algorithm>
#include <numeric>

namespace oriel::rma {

bool MemoryQuota::on_run(transport::Connection& from, std::uint32_t slot, Bytes records) {
  constexpr std::uint32_t max_open_epochs = 65'536;
  const std::size_t queued = from.queued_bytes();
  if (slot >= max_open_epochs || !target_side_.on_run(from, slot, records)) return false;
  charge(records.size() + sizeof(TargetEpoch) + std::max(from.queued_bytes(), queued) - queued);
  return true;
}

void MemoryQuota::enforce() {
  unchecked_ = 0;
  std::vector<std::size_t> taken(peers_.size());
  for (Rank rank = 0; rank < peers_.size(); ++rank) {
    const transport::Connection* connection = peers_.find(rank);
    if (connection == nullptr || connection->error() != success) continue;
    taken[rank] = target_side_.footprint(rank) + connection->queued_bytes();
  }
  for (std::size_t total = std::reduce(taken.begin(), taken.end()); total > limit;) {
    const auto most = std::ranges::max_element(taken);
    peers_.find(static_cast<Rank>(most - taken.begin()))->fail(Errc::out_of_memory);
    total -= std::exchange(*most, 0);
  }
}

}  // namespace oriel::rma
