// Gives the program a failure: from a call, or where no call can throw it, as in a destructor.
#include <cstdio>
#include <cstdlib>
#include <iostream>

#include "api/state.hpp"
#include "base/file_size_limit.hpp"
#include "base/heap.hpp"

namespace oriel::detail {

void note_reported(NodeState& node, Errc cause) {
  node.executor.call([&node, cause] { node.note_reported(cause); });
}

void throw_reported(NodeState& node, const Error& failure) {
  const auto cause = dataplane::cause_of(failure);
  note_reported(node, cause == Errc::invalid_argument ? Errc::group_broken : cause);
  throw Error(failure);
}

// This may run while `exit` is destroying a static node, and so cannot call `exit` itself.
void FailureHandler::operator()(const Error& failure) const noexcept {
  // The handler must not get memory from the reserve, which the program could not free.
  const base::ReserveScope scope(base::UseReserve::never);
  if (handler_) return handler_(failure);
  const base::FileSizeSignalGuard guard;
  std::fprintf(stderr, "oriel: a failure that no call collected: %s\n", failure.what());
  if (role_ == transport::Role::server && failure.code() == Errc::owner_died) return;
  std::cout.flush();
  std::fflush(nullptr);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace oriel::detail
