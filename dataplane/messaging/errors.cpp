#include "dataplane/messaging/errors.hpp"

#include <fmt/core.h>

namespace oriel::dataplane {

Error error(Errc cause, std::string_view what) {
  return {cause, fmt::format("{}: {}", what, code_of(cause).message())};
}

void raise(Errc cause, std::string_view what) { throw error(cause, what); }

std::string describe(std::string_view call, const Status& status) {
  return fmt::format(
      "{} {} with {}", call,
      status.source == any_source ? "any rank" : fmt::format("rank {}", status.source),
      status.tag == any_tag ? "any tag" : fmt::format("tag {}", status.tag));
}

Error receive_error(Errc cause, std::string_view call, const Status& pattern) {
  const std::string what = describe(call, pattern);
  if (cause != Errc::peer_lost || pattern.source != any_source) return error(cause, what);
  return {code_of(cause), what + ": every other rank has left, died or fallen silent"};
}

}  // namespace oriel::dataplane
