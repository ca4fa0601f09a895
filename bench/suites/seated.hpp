// An engine in a seat, without the public API around it.
#pragma once

#include <string>

#include "dataplane/seat.hpp"

namespace oriel::dataplane {

/// A job of one.
struct Seated {
  explicit Seated(const std::string& progress)
      : config(Config::from({.progress = progress, .rank = 0, .size = 1})) {}

  Config config;
  Member member{config};
  Seat seat{member, config};
};

}  // namespace oriel::dataplane
