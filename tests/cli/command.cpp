#include "tests/cli/command.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <pty.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <fstream>
#include <stdexcept>
#include <thread>
#include <utility>

#include "cli/failure.hpp"

namespace oriel::cli::testing {
namespace {

constexpr std::chrono::milliseconds wait_limit = std::chrono::seconds(20);

void open_pipe(base::Descriptor& reader, base::Descriptor& writer) {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "pipe2");
  reader = base::Descriptor(ends[0]);
  writer = base::Descriptor(ends[1]);
}

void open_terminal(base::Descriptor& reader, base::Descriptor& keyboard) {
  std::array<int, 2> ends{};
  checked(openpty(&ends.front(), &ends.back(), nullptr, nullptr, nullptr), "openpty");
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  keyboard = base::Descriptor(ends.front());
  reader = base::Descriptor(ends.back());
}

/// Returns false at the end of the stream.
bool read_more(const base::Descriptor& source, std::string& text) {
  pollfd wanted{.fd = source.get(), .events = POLLIN, .revents = 0};
  if (checked(poll(&wanted, 1, wait_limit.count()), "poll") == 0) {
    throw std::runtime_error("the command is silent and has not ended; so far: " + text);
  }
  std::array<char, 4096> chunk{};
  const ssize_t length = checked(read(source.get(), chunk.data(), chunk.size()), "read");
  text.append(chunk.data(), length);
  return length > 0;
}

[[noreturn]] void execute(Words& words) {
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  execvp(arguments.front(), arguments.data());
  _exit(exit_status::not_found);
}

}  // namespace

std::string oriel_path() { return ORIEL_COMMAND; }

Words shell_job(int ranks, const std::string& script, const Words& options) {
  Words words{oriel_path(), "run", "-n", std::to_string(ranks)};
  words.insert(words.end(), options.begin(), options.end());
  words.insert(words.end(), {"--", "sh", "-c", script});
  return words;
}

Command::Command(Words words, Input input) {
  std::array<base::Descriptor, 3> streams;
  (input == Input::terminal ? open_terminal : open_pipe)(streams[STDIN_FILENO], input_);
  open_pipe(output_, streams[STDOUT_FILENO]);
  open_pipe(errors_, streams[STDERR_FILENO]);

  id_ = checked(fork(), "fork");
  if (id_ != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  setsid();
  for (int number = 0; number <= STDERR_FILENO; ++number) dup2(streams[number].get(), number);
  if (input == Input::terminal) ioctl(STDIN_FILENO, TIOCSCTTY, 0);
  for (const int number : {SIGHUP, SIGTSTP}) std::signal(number, SIG_DFL);
  setenv("TMPDIR", temporary_.path.c_str(), /*replace=*/1);
  execute(words);
}

Command::~Command() {
  if (id_ != 0) {
    killpg(id_, SIGKILL);
    kill(id_, SIGKILL);
    waitpid(id_, nullptr, 0);
  }
}

void Command::type(std::string_view text) const {
  checked(write(input_.get(), text.data(), text.size()), "write");
}

std::string Command::read_line() {
  while (unread_.find('\n') == std::string::npos) {
    if (!read_more(output_, unread_)) throw std::runtime_error("output ended early: " + unread_);
  }
  std::string line = unread_.substr(0, unread_.find('\n'));
  unread_.erase(0, line.size() + 1);
  return line;
}

Words Command::read_lines(int count) {
  Words lines(count);
  std::ranges::generate(lines, [this] { return read_line(); });
  std::ranges::sort(lines);
  return lines;
}

Outcome Command::finish() {
  Outcome outcome;
  while (read_more(output_, unread_)) {
  }
  while (read_more(errors_, outcome.errors)) {
  }
  outcome.lines = read_lines(static_cast<int>(std::ranges::count(unread_, '\n')));

  await_state(id_, "Z");
  int wait_status = 0;
  waitpid(std::exchange(id_, 0), &wait_status, 0);
  outcome.status = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : -WTERMSIG(wait_status);
  EXPECT_TRUE(std::filesystem::is_empty(temporary_.path)) << "the job's directory was left behind";
  return outcome;
}

void await_state(pid_t process, std::string_view states) {
  // Only a parent is told of these changes; anyone else has to keep looking.
  const auto deadline = std::chrono::steady_clock::now() + wait_limit;
  while (std::chrono::steady_clock::now() < deadline) {
    std::string line;
    std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), line);
    if (line.empty()) break;
    if (states.find(line.at(line.rfind(')') + 2)) != std::string_view::npos) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  throw std::runtime_error(fmt::format("process {} never reached state {}", process, states));
}

}  // namespace oriel::cli::testing
