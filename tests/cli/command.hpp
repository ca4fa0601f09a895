// Runs the built `oriel` command as a user would, with a time limit on every wait.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"
#include "tests/scratch.hpp"

namespace oriel::cli::testing {

using Words = std::vector<std::string>;

/// The path of the command under test.
std::string oriel_path();

/// `oriel run -n RANKS OPTIONS -- sh -c SCRIPT`.
Words shell_job(int ranks, const std::string& script, const Words& options = {});

struct Outcome {
  /// The exit status, or minus the signal that killed the command.
  int status = 0;
  /// The lines of stdout not yet read, sorted, since ranks write in any order.
  Words lines;
  std::string errors;
};

enum class Input : std::uint8_t { pipe, terminal };

/// A command in a session of its own, with a fresh TMPDIR. A wait that lasts too long throws.
class Command {
 public:
  explicit Command(Words words, Input input = Input::pipe);
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  ~Command();

  [[nodiscard]] pid_t id() const noexcept { return id_; }

  void type(std::string_view text) const;
  std::string read_line();
  /// The next lines, sorted.
  Words read_lines(int count);

  /// Waits for stdout to close. Every process of a job holds it open, so this proves that none is
  /// left. Fails the test if anything remains in TMPDIR.
  Outcome finish();

 private:
  test::Scratch temporary_;
  base::Descriptor input_;
  base::Descriptor output_;
  base::Descriptor errors_;
  std::string unread_;
  pid_t id_ = 0;
};

inline Outcome run(const Words& words) { return Command(words).finish(); }

/// Waits until the process is in one of `states`, which are the letters that `ps` shows.
void await_state(pid_t process, std::string_view states);

}  // namespace oriel::cli::testing
