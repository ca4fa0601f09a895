// Works out which job or service a node belongs to, and its rank there.
#pragma once

#include <string_view>

#include "dataplane/bootstrap/config.hpp"

namespace oriel::dataplane {

/// Comes before any option is checked, so that a rank which then fails does not keep the launcher's
/// other ranks waiting. Waits for no rank. Throws `bad_option`.
void choose_launcher(Config& config, const Options& options);

// Both complete a `config` that has its wire, timeouts and any key file's key. They throw as `Node`
// does.

void choose_job(Config& config, const Options& options);
void choose_service(Config& config, const Options& options, std::string_view address);

}  // namespace oriel::dataplane
