// What the tests with several threads share.
#pragma once

#include "tests/api/harness.hpp"

namespace oriel::test {

/// More than two, so that some wait for the engine while others use it.
inline constexpr int threads = 3;

}  // namespace oriel::test
