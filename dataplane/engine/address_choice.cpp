#include "dataplane/engine/address_choice.hpp"

#include <algorithm>
#include <map>

#include "drivers/inet/udp_address.hpp"
#include "drivers/udp/connectivity_check.hpp"

namespace oriel::dataplane {
namespace {

// Ranks of one host that differ only in their ports need one check among them.
std::vector<std::vector<Rank>> groups_to_check(const WireAddress& own,
                                               std::span<const WireAddress> ranks) {
  std::map<std::string, std::vector<Rank>> by_place;
  for (Rank rank = 0; rank < std::ssize(ranks); ++rank) {
    if (!own.must_check(ranks[rank])) continue;
    std::string place = ranks[rank].host;
    for (const auto& candidate : ranks[rank].candidates) place += ' ' + candidate.ip_to_string();
    by_place[place].push_back(rank);
  }
  std::vector<std::vector<Rank>> groups;
  groups.reserve(by_place.size());
  for (auto& [place, members] : by_place) groups.push_back(std::move(members));
  return groups;
}

}  // namespace

bool needs_address_checks(std::span<const WireAddress> ranks) noexcept {
  const auto first =
      std::ranges::find_if(ranks, [](const WireAddress& one) { return !one.candidates.empty(); });
  return std::any_of(first, ranks.end(),
                     [&](const WireAddress& one) { return one.must_check(*first); });
}

// All ranks have just left the same exchange, so a long silence is the network's doing.
std::vector<std::string> choose_addresses(int socket, Rank own_rank,
                                          std::span<const WireAddress> ranks,
                                          const drivers::Authenticator& key, Duration join_timeout,
                                          const ChoiceBarrier& barrier) {
  constexpr Duration longest_check = std::chrono::seconds(10);
  const std::vector<std::vector<Rank>> groups = groups_to_check(ranks[own_rank], ranks);
  std::vector<drivers::udp::ConnectivityCheck::Peer> peers;
  for (const std::vector<Rank>& group : groups) {
    const Rank asked = group[own_rank % group.size()];  // so that each rank answers its share
    peers.push_back({asked, ranks[asked].candidates});
  }

  drivers::udp::ConnectivityCheck check(socket, own_rank, key);
  std::vector<std::size_t> found;
  std::string failure;
  try {
    found = check.run(peers, Clock::now() + std::min(join_timeout / 2, longest_check));
  } catch (const Error& error) {
    if (error.code() != Errc::peer_unreachable) throw;
    failure = error.what();
  }
  check.answer_during([&] { barrier(failure); });

  std::vector<std::string> addresses(ranks.size());
  for (std::size_t index = 0; index < found.size(); ++index) {
    for (const Rank rank : groups[index]) {
      addresses[rank] = drivers::inet::format_rank_address(ranks[rank].candidates[found[index]]);
    }
  }
  return addresses;
}

}  // namespace oriel::dataplane
