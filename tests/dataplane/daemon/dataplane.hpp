// A real `oriel dataplane` for a test, and the counters of any process.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "tests/api/shm/job.hpp"
#include "tests/cli/command.hpp"

namespace oriel::test {

using cli::testing::Command;
using cli::testing::oriel_path;
using cli::testing::Outcome;
using cli::testing::Words;
using Word = std::uint64_t;

/// `oriel WORDS`, with its errors on stdout, where they can be read as they come.
Words logging(const Words& words);
/// The last `count` cores that this process may use, as a list.
std::string last_cores(std::size_t count);

/// The message of the `Error` that `action` throws, if it has this cause, or else what happened.
std::string refusal(Errc cause, const std::function<void()>& action);

std::vector<std::uint8_t> bytes_from(std::size_t size, unsigned seed);

/// The sum of one figure over a process's rows that have this kind and these labels.
std::uint64_t figure(pid_t process, const std::string& kind, const std::string& name,
                     const std::map<std::string, std::string>& labels = {});

/// While it lasts, the nodes that this process's later children make attach to it.
class Dataplane {
 public:
  explicit Dataplane(const Words& flags = {}, const std::string& wire = "memif",
                     std::size_t cores = 1);
  Dataplane(const Dataplane&) = delete;
  Dataplane& operator=(const Dataplane&) = delete;
  ~Dataplane();

  [[nodiscard]] pid_t id() const noexcept { return command_->id(); }
  [[nodiscard]] std::string socket() const { return place_.directory() / "socket"; }
  [[nodiscard]] std::string progress_mode() const { return "dataplane:" + socket(); }
  std::string read_line() { return command_->read_line(); }

  void await_clients(std::uint64_t count) const;
  /// Sends it a signal, and waits for its end.
  Outcome end(int signal);

 private:
  Job place_{1};
  std::unique_ptr<Command> command_;
};

/// Two ranks that exchange checked data through the current progress mode, for as long as it lasts.
class Bystanders {
 public:
  Bystanders();
  Bystanders(const Bystanders&) = delete;
  Bystanders& operator=(const Bystanders&) = delete;
  ~Bystanders();

 private:
  Flag has_begun_;
  Flag may_end_;
  Job job_{2};
  std::vector<Child*> ranks_;
};

}  // namespace oriel::test
