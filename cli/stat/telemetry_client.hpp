// Reads a process's counters through DPDK's telemetry socket.
#pragma once

#include <optional>
#include <string>

#include "cli/stat/rows.hpp"

namespace oriel::cli {

/// A path to the telemetry socket of a process that uses Oriel, if this user may look.
std::optional<std::string> telemetry_socket_of(const std::string& process);

/// Appends all of a process's rows to `all`, or none. Each row's first label is the `pid`. Throws
/// `std::exception`, with the cause.
void read_rows(const std::string& socket, StatRows& all);

}  // namespace oriel::cli
