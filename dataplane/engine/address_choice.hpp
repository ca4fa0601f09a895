// Chooses the address by which a rank on the udp wire reaches each rank on another host.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "dataplane/bootstrap/wire_address.hpp"
#include "drivers/authenticator.hpp"

namespace oriel::dataplane {

/// Takes the text of this rank's failure, or an empty one, and returns when every rank of the job
/// has made its choice. It throws if any has failed.
using ChoiceBarrier = std::function<void(const std::string& failure)>;

/// Whether any two of a job's ranks must check each other's addresses. If so, all its ranks meet in
/// a `ChoiceBarrier`.
bool needs_address_checks(std::span<const WireAddress> ranks) noexcept;

/// By rank, the address that works, or an empty one where there is nothing to check. It answers
/// the other ranks' checks on `socket` until `barrier` returns, and throws what that does.
std::vector<std::string> choose_addresses(int socket, Rank own_rank,
                                          std::span<const WireAddress> ranks,
                                          const drivers::Authenticator& key, Duration join_timeout,
                                          const ChoiceBarrier& barrier);

}  // namespace oriel::dataplane
