// Reads the secret that a job's ranks, or a server and its clients, share.
#pragma once

#include <string>

namespace oriel::dataplane {

/// Throws `bad_option`, also for a file that users outside its owner and group can read or write.
std::string read_key(const std::string& path);

}  // namespace oriel::dataplane
