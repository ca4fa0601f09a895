// The collectives as release 0.1 ran them. A replay must repeat the very messages in its logs, so a
// job whose logs come from that release goes on with these.
#pragma once

#include "collective/algorithms/plan.hpp"

namespace oriel::recovery {

/// Like `collective::plan`. Returns false for a call that the release did not have.
bool plan_as_first_release(collective::Schedule& schedule, collective::GroupMembership self,
                           const collective::Arguments& arguments);

}  // namespace oriel::recovery
