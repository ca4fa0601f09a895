// The rows that telemetry shows for ports and peers.
#pragma once

#include <oriel/counters.hpp>

#include "pools/fragment_pool.hpp"
#include "telemetry/report.hpp"
#include "transport/peers.hpp"

namespace oriel::transport {

/// The row's label is `wire` without its options.
telemetry::ReportRow port_row(std::string_view wire, const Counters& counters,
                              const pools::FragmentPool& pool);
/// Adds a row for each rank that has a connection. A server's departed clients are left out.
void describe_peers(const Peers& peers, const telemetry::Report& report);

}  // namespace oriel::transport
