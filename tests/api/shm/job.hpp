// Jobs whose ranks are the test's own children, with no launcher to end them when one dies.
#pragma once

#include <gtest/gtest.h>
#include <sys/types.h>

#include <atomic>
#include <filesystem>
#include <functional>
#include <list>
#include <oriel/oriel.hpp>
#include <string>

#include "tests/scratch.hpp"

namespace oriel::test {

/// The code of the `Error` that `action` throws, or none.
std::error_code error_of(const std::function<void()>& action);

/// Keeps looking until `condition` holds. Throws if it never does.
void await(const std::function<bool()>& condition);

/// Runs a function in a new process, where it may use GoogleTest's assertions.
class Child {
 public:
  explicit Child(const std::function<void()>& body);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { kill(); }

  [[nodiscard]] pid_t id() const noexcept { return id_; }
  /// Waits for it to end, and returns whether it exited with no assertion failed.
  [[nodiscard]] bool passes();
  /// Returns once all its threads have stopped.
  void stop() const;
  void resume() const;
  void kill() noexcept;

 private:
  pid_t id_;
};

/// A signal between the test and its children that does not go through Oriel.
class Flag {
 public:
  Flag();
  Flag(const Flag&) = delete;
  Flag& operator=(const Flag&) = delete;
  ~Flag();

  void raise() const noexcept { *is_raised_ = true; }
  [[nodiscard]] bool is_raised() const noexcept { return *is_raised_; }
  void wait() const;

 private:
  std::atomic<bool>* is_raised_;
};

class Job {
 public:
  using Body = std::function<void(Node&)>;

  explicit Job(int size, std::string wire = "auto");
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  [[nodiscard]] const std::filesystem::path& directory() const noexcept { return scratch_.path; }
  [[nodiscard]] Options options_of(Rank rank) const;

  Child& start(Rank rank, const Body& body);
  /// Runs `body` on every rank, and expects all to pass. `prepare` runs there before the join.
  void run(const Body& body, const std::function<void(Rank)>& prepare = {});

 private:
  int size_;
  std::string wire_;
  Scratch scratch_;
  std::list<Child> ranks_;  ///< They end before their directory does.
};

}  // namespace oriel::test
