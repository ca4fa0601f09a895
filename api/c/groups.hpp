// What the handles of a node and its groups point to.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "api/c/boundary.hpp"

namespace oriel::c {

/// Whether a node still exists, for window handles that outlive it. The node and each
/// of them hold one, so the count of holders tells whether any are left.
using NodeAlive = std::shared_ptr<bool>;

}  // namespace oriel::c

struct oriel_group {
  oriel_node& node;
  oriel::Group made;  ///< Empty for the world, which is the node's.
  oriel::Group& group = made;
};

struct oriel_node {
  template <class Make>
  oriel_node(std::in_place_t /*tag*/, Make make) : node(make()) {}

  oriel::Node node;
  oriel_group world{*this, {}, node.world()};
  oriel::c::NodeAlive is_alive = std::make_shared<bool>(true);
  /// Those that `oriel_reduction_define` has added, in the order of their numbers.
  std::vector<oriel::detail::Combiner> reductions;
  std::mutex reductions_mutex;
};

struct oriel_allocation {
  oriel::Allocation allocation;
};

struct oriel_registration {
  oriel::Registration registration;
};

namespace oriel::c {

inline Group& group_of(const oriel_group* group) { return required(group, "the group").group; }

Gather gather_of(const oriel_host* host);

}  // namespace oriel::c
