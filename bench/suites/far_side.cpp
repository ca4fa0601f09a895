#include "bench/suites/far_side.hpp"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <fstream>

#include "bench/suites/two_cores.hpp"
#include "dataplane/daemon/options.hpp"

namespace oriel::dataplane {
namespace {

Options options_in(const std::filesystem::path& directory, const std::string& job, Rank rank,
                   const std::string& progress) {
  std::filesystem::create_directory(directory / job);
  return {.wire = "memif",
          .progress = progress,
          .rank = rank,
          .size = 2,
          .key_file = directory / "key",
          .job_directory = directory / job};
}

}  // namespace

// Its input is a socket, on which it says when it is ready, and whose end stops it.
FarSide::FarSide(int core, bool with_linked_rank) {
  std::string name = std::filesystem::temp_directory_path() / "oriel-XXXXXX";
  std::array<int, 2> ends{};
  if (::mkdtemp(name.data()) == nullptr ||
      ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot start a dataplane");
  }
  directory_ = name;
  lifeline_ = base::Descriptor(ends[0]);
  std::ofstream(directory_ / "key") << "the key of a benchmark in " << name;

  std::array<std::string, 5> words{"/proc/self/exe", std::string(flag), name, std::to_string(core),
                                   with_linked_rank ? "linked" : "alone"};
  std::array<char*, words.size() + 1> arguments{};
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  ::posix_spawn(&process_, arguments[0], &actions, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  ::close(ends[1]);
  if (char ready = 0; ::read(ends[0], &ready, 1) != 1) {
    throw std::runtime_error("the dataplane did not start");
  }
}

FarSide::~FarSide() {
  ::shutdown(lifeline_.get(), SHUT_WR);
  ::waitpid(process_, nullptr, 0);
  std::error_code ignored;
  std::filesystem::remove_all(directory_, ignored);
}

Options FarSide::options(const std::string& job, Rank rank, const std::string& progress) const {
  return options_in(directory_, job, rank, progress);
}

int FarSide::run(std::span<char*> words) {
  const std::filesystem::path directory = words[0];
  auto linked = on_core(std::stoi(words[1]), [&] {
    if (std::string_view(words[2]) != "linked") return;
    const WindowRank waits_for_the_other_to_leave(options_in(directory, "linked", 0, "caller"));
  });
  detail::DaemonOptions options;
  options.wire = "memif";
  options.cores = words[1];
  options.socket = directory / "socket";
  detail::run_dataplane(options, STDIN_FILENO,
                        [](const std::string&) { ::send(STDIN_FILENO, "!", 1, MSG_NOSIGNAL); });
  linked.get();
  return EXIT_SUCCESS;
}

}  // namespace oriel::dataplane
