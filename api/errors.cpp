// Turns a cause into an exception.
#include "api/state.hpp"

namespace oriel {

Error detail::error(Errc cause, std::string_view what) {
  return {cause, fmt::format("{}: {}", what, code_of(cause).message())};
}

void detail::raise(Errc cause, std::string_view what) { throw error(cause, what); }

void detail::note_reported(NodeState& node, Errc cause) {
  node.executor.call([&node, cause] { node.note_reported(cause); });
}

void detail::throw_reported(NodeState& node, const Error& failure) {
  const auto cause = static_cast<Errc>(failure.code().value());
  note_reported(node, cause == Errc::invalid_argument ? Errc::group_broken : cause);
  throw Error(failure);
}

}  // namespace oriel
