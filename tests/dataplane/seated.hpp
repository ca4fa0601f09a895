// An engine in a seat, and the cores that a test may pin it to.
#pragma once

#include <fmt/format.h>
#include <sched.h>

#include <string>
#include <vector>

#include "dataplane/seat.hpp"

namespace oriel::dataplane {

/// The calling thread's.
inline std::vector<int> allowed_cores() {
  cpu_set_t allowed;
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  return cores;
}

inline std::string pinned_to(const std::vector<int>& cores) {
  return fmt::format("pinned:{}", fmt::join(cores, ","));
}

/// A job of one.
struct Seated {
  explicit Seated(const std::string& progress) : config(Config::from({.progress = progress})) {}

  /// Starts a message that only polls can deliver, and returns its receive.
  match::Request& post_to_self(const std::uint64_t& word, std::uint64_t& inbox) {
    return *seat.call([&]() -> match::Request* {
      match::Matcher& matcher = member.endpoint().world.messages();
      match::Request& receive = matcher.receive(0, 1, std::as_writable_bytes(std::span(&inbox, 1)));
      matcher.give_up(matcher.send(0, 1, std::as_bytes(std::span(&word, 1)), false));
      return &receive;
    });
  }
  void release(match::Request& request) {
    seat.call([&] { request.matcher->release(request); });
  }

  Config config;
  Member member{config};
  Seat seat{member, config};
};

}  // namespace oriel::dataplane
