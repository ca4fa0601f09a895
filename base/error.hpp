// The words for each cause of failure. They sit in the lowest layer because every layer uses them.
#pragma once

#include <oriel/error.hpp>

namespace oriel {

/// The cause and its usual remedy. The text lasts for ever.
const char* words_for(Errc cause) noexcept;

}  // namespace oriel
