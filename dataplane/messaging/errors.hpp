// Builds the `Error` for a failed call from its code.
#pragma once

#include <oriel/error.hpp>
#include <oriel/types.hpp>
#include <string>
#include <string_view>

#include "base/basics.hpp"
#include "dataplane/bootstrap/exit_record.hpp"

namespace oriel::dataplane {

/// Every code that reaches the program passes through here, so that the launcher can tell a rank
/// that failed because of a peer from the one that failed first.
inline std::error_code code_of(Errc outcome) noexcept {
  if (is_peers_fault(outcome)) record_lost_peer();
  return outcome == success ? std::error_code() : make_error_code(outcome);
}
/// An error with a system's code comes from some resource that has run out.
inline Errc cause_of(const Error& failure) noexcept {
  return failure.code().category() == error_category() ? static_cast<Errc>(failure.code().value())
                                                       : Errc::out_of_memory;
}

/// `what` says which call failed, and on what. The cause's own message follows it.
Error error(Errc cause, std::string_view what);
[[noreturn]] void raise(Errc cause, std::string_view what);

/// Such as "send to rank 1 with tag 7".
std::string describe(std::string_view call, const Status& status);
/// The error of a receive or a probe for `pattern`.
Error receive_error(Errc cause, std::string_view call, const Status& pattern);

}  // namespace oriel::dataplane
