// Gives the program a failure, and remembers that it knows of it.
#include "api/state.hpp"

namespace oriel {

void detail::note_reported(NodeState& node, Errc cause) {
  node.executor.call([&node, cause] { node.note_reported(cause); });
}

void detail::throw_reported(NodeState& node, const Error& failure) {
  const auto cause = dataplane::cause_of(failure);
  note_reported(node, cause == Errc::invalid_argument ? Errc::group_broken : cause);
  throw Error(failure);
}

}  // namespace oriel
