// Turns a cause into an exception.
#include "api/state.hpp"

namespace oriel {

Error detail::error(Errc cause, std::string_view what) {
  return {cause, fmt::format("{}: {}", what, make_error_code(cause).message())};
}

void detail::raise(Errc cause, std::string_view what) { throw error(cause, what); }

}  // namespace oriel
