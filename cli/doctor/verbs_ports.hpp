// What `oriel doctor` finds of RDMA devices.
#pragma once

#include <vector>

#include "cli/doctor/doctor.hpp"

namespace oriel::cli {

/// One finding for each port, or one that says why there is none.
std::vector<Finding> examine_verbs_ports(const drivers::survey::Machine& machine);

}  // namespace oriel::cli
