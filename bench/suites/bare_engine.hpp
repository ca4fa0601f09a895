// An engine with an executor, without the public API around it.
#pragma once

#include <string>

#include "dataplane/progress/executor.hpp"

namespace oriel::dataplane {

/// A job of one.
struct BareEngine {
  explicit BareEngine(const std::string& progress)
      : config(Config::from({.progress = progress, .rank = 0, .size = 1})) {}

  Config config;
  Runtime runtime{config};
  Executor executor{runtime, config};
};

}  // namespace oriel::dataplane
