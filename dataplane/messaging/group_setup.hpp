// The protocols by which ranks agree on a new group's members and contexts.
#pragma once

#include <functional>
#include <oriel/node.hpp>

#include "dataplane/messaging/node_core.hpp"

namespace oriel::dataplane {

/// Takes ownership of the new group. It runs under the engine, before the protocol's last step, so
/// the owner must release the group if that step fails.
using AdoptGroup = std::function<void(collective::CollectiveRunner&)>;

struct SplitArguments {
  int colour;
  int key;
  collective::Call::Kind kind;  ///< The program's call that the split is a part of.
  const char* call;             ///< Its name, for errors.
};

/// Collective over `parent`. Returns the outcome of its collectives. Throws `out_of_memory` if some
/// rank has run out of contexts.
Errc split_group(NodeCore& node, collective::CollectiveRunner& parent,
                 const SplitArguments& arguments, Deadline deadline, const AdoptGroup& adopt);

/// Makes a group of the `size` ranks that take part in `gather`, in its order.
void gather_group(NodeCore& node, int size, const Gather& gather, const AdoptGroup& adopt);

/// Frees the groups that have been released, and tells their other ranks without waiting for the
/// next poll. Needs the engine.
void announce_released_groups(NodeCore& node) noexcept;

/// The lowest rank of `group` that shares memory with this one, which may be this one.
Rank first_rank_on_host(NodeCore& node, const collective::CollectiveRunner& group);

}  // namespace oriel::dataplane
