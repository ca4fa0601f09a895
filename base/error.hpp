// The message for each `Errc`.
#pragma once

#include <oriel/error.hpp>

namespace oriel {

/// States the cause and its usual remedy. The text is static.
const char* words_for(Errc cause) noexcept;

}  // namespace oriel
