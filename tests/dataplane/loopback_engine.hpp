// An engine that talks to itself, and the cores that a test may pin it to.
#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "base/core_list.hpp"
#include "bench/suites/bare_engine.hpp"

namespace oriel::dataplane {

using base::allowed_cores;

inline std::string pinned_to(const std::vector<int>& cores) {
  return fmt::format("pinned:{}", fmt::join(cores, ","));
}

struct LoopbackEngine : BareEngine {
  using BareEngine::BareEngine;

  /// Starts a message that only polls can deliver, and returns its receive.
  match::Request& post_to_self(const std::uint64_t& word, std::uint64_t& inbox) {
    return *executor.call([&]() -> match::Request* {
      match::Matcher& matcher = runtime.endpoint().world.messages();
      match::Request& receive = matcher.receive(0, 1, std::as_writable_bytes(std::span(&inbox, 1)));
      matcher.give_up(matcher.send(0, 1, std::as_bytes(std::span(&word, 1)), false));
      return &receive;
    });
  }
  void release(match::Request& request) {
    executor.call([&] { request.matcher().release(request); });
  }
};

}  // namespace oriel::dataplane
