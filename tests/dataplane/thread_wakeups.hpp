// Counts how often some of this process's threads have gone to sleep, as the kernel saw it.
#pragma once

#include <fmt/core.h>

#include <fstream>
#include <string>
#include <string_view>

#include "base/basics.hpp"
#include "base/directory.hpp"

namespace oriel::dataplane {

class ThreadWakeups {
 public:
  /// Counts from now on, for the threads whose names begin with `prefix`.
  explicit ThreadWakeups(std::string_view prefix) : prefix_(prefix), before_(total()) {}

  [[nodiscard]] long count() const { return total() - before_; }
  [[nodiscard]] Duration elapsed() const { return Clock::now() - start_; }

 private:
  [[nodiscard]] long total() const {
    long sum = 0;
    base::for_each_entry("/proc/self/task", [&](std::string_view thread) {
      std::ifstream status(fmt::format("/proc/self/task/{}/status", thread));
      std::string word;
      if (!(status >> word >> word) || !word.starts_with(prefix_)) return;
      while (status >> word && word != "voluntary_ctxt_switches:") {
      }
      long switches = 0;
      status >> switches;
      sum += switches;
    });
    return sum;
  }

  Time start_ = Clock::now();
  std::string prefix_;
  long before_;
};

}  // namespace oriel::dataplane
