// The rows that telemetry shows for ports and peers.
#pragma once

#include <oriel/counters.hpp>

#include "pools/fragment_pool.hpp"
#include "telemetry/report.hpp"
#include "transport/peers.hpp"

namespace oriel::transport {

/// The wire's options are left out.
telemetry::ReportRow port_row(std::string_view wire, const Counters& counters,
                              const pools::FragmentPool& pool);
/// One row for each peer that there has been contact with, and that a server still has.
void describe_peers(const Peers& peers, const telemetry::Report& report);

}  // namespace oriel::transport
