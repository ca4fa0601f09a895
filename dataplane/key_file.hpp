// Reads the secret that a job's ranks, or a server and its clients, share.
#pragma once

#include <string>

namespace oriel::dataplane {

/// Throws `bad_option`.
std::string read_key(const std::string& path);

}  // namespace oriel::dataplane
