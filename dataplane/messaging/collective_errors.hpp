// The errors of collectives, whether a call throws them or a request reports them.
#pragma once

#include <string_view>

#include "dataplane/messaging/node_core.hpp"

namespace oriel::dataplane {

Error mismatch_error(const collective::Mismatch& mismatch, std::string_view call);

// These need the engine.

/// For a blocking call whose collective has given `cause`.
Error collective_error(const NodeCore& node, const collective::CollectiveRunner& runner, Errc cause,
                       std::string_view call);
/// For an asynchronous one that has failed, or whose wait has timed out.
Error collective_error(const NodeCore& node, const collective::Operation& operation, Errc cause);

/// The program is being given that error. See `ReportedFailures::note`.
void note_reported(NodeCore& node, collective::CollectiveRunner& runner, Errc cause);
/// A request is being given up with its outcome unread. If it is a collective that has failed, the
/// node keeps the error until it leaves.
void note_if_uncollected(NodeCore& node, base::Completion& request);

}  // namespace oriel::dataplane
