#include "cli/run/start_rank.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <utility>

#include "cli/failure.hpp"
#include "cli/run/recovery_directory.hpp"
#include "cli/run/signals.hpp"

namespace oriel::cli {
namespace {

/// Carries a child's reason for not starting to its parent. A successful `exec` closes it unused.
class ComplaintPipe {
 public:
  ComplaintPipe() { checked(pipe2(ends_.data(), O_CLOEXEC), "cannot make a pipe"); }
  ComplaintPipe(const ComplaintPipe&) = delete;
  ComplaintPipe& operator=(const ComplaintPipe&) = delete;
  ~ComplaintPipe() {
    for (const int end : ends_) {
      if (end >= 0) close(end);
    }
  }

  [[noreturn]] void send_and_exit(std::string_view complaint, int status) const noexcept {
    complaint = complaint.substr(0, PIPE_BUF);
    const bool sent = write(ends_[1], complaint.data(), complaint.size()) >= 0;
    _exit(sent ? status : exit_status::launcher_failed);
  }

  /// Empty if the child had none.
  std::string receive() {
    close(std::exchange(ends_[1], -1));
    std::string complaint(PIPE_BUF, '\0');
    complaint.resize(checked(read(ends_[0], complaint.data(), PIPE_BUF), "cannot read a pipe"));
    return complaint;
  }

 private:
  std::array<int, 2> ends_{};
};

void set_variable(const char* name, const std::string& value, bool replaces = true) {
  checked(setenv(name, value.c_str(), replaces ? 1 : 0), "cannot set a rank's environment");
}

void describe_job(const Job& job, const JobDirectory& directory, int rank) {
  set_variable("ORIEL_RANK", std::to_string(rank));
  set_variable("ORIEL_SIZE", std::to_string(job.size));
  set_variable("ORIEL_JOB_DIR", directory.path());
  set_variable("ORIEL_KEY_FILE", directory.key_file());
  if (job.wire) set_variable("ORIEL_WIRE", *job.wire);
  if (job.faults) set_variable("ORIEL_FAULTS", *job.faults);
  if (job.continues) set_variable("ORIEL_PEER_TIMEOUT_MS", "10000", /*replaces=*/false);
}

// A job that a recovering rank starts must not take its variables for its own.
void describe_recovery(const Job& job, const JobDirectory& directory, int restarts) {
  if (!job.recovery) return void(unsetenv("ORIEL_RECOVERY_DIR"));
  const Recovery& recovery = *job.recovery;
  set_variable("ORIEL_RECOVERY_DIR", RecoveryDirectory::path_for(recovery, directory));
  set_variable("ORIEL_RESTARTS", std::to_string(restarts));
  set_variable("ORIEL_LOGGER", recovery.logger.value_or(""));
  set_variable("ORIEL_LOGGER_WIRE", recovery.logger_wire.value_or(""));
  if (recovery.logger_key_file) {
    set_variable("ORIEL_LOGGER_KEY_FILE", std::filesystem::absolute(*recovery.logger_key_file));
  }
}

void pin_to(int core) {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(core, &only);
  checked(sched_setaffinity(0, sizeof only, &only), "cannot pin a rank to its core");
}

void die_with(pid_t parent) {
  checked(prctl(PR_SET_PDEATHSIG, SIGKILL), "cannot tie a rank to its supervisor");
  if (getppid() != parent) _exit(exit_status::launcher_failed);
}

// Yama, where a kernel has it, keeps siblings from each other's memory unless they name a common
// ancestor. Any other kernel refuses the request, and needs none.
void allow_cross_memory_attach(pid_t supervisor) { prctl(PR_SET_PTRACER, supervisor); }

[[noreturn]] void execute(std::vector<std::string> command) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& argument : command) arguments.push_back(argument.data());
  arguments.push_back(nullptr);
  execvp(arguments.front(), arguments.data());

  const int cause = errno;
  throw Failure(cause == ENOENT ? exit_status::not_found : exit_status::cannot_execute,
                fmt::format("cannot run '{}': {}", command.front(), std::strerror(cause)));
}

[[noreturn]] void become_rank(const Job& job, const JobDirectory& directory, int rank,
                              int restarts) {
  checked(setpgid(0, 0), "cannot make a rank's process group");
  describe_job(job, directory, rank);
  describe_recovery(job, directory, restarts);
  if (!job.cores.empty()) pin_to(job.cores[rank % job.cores.size()]);
  if (rank != 0) discard_input();
  Signals::unblock_all();
  execute(job.command);
}

}  // namespace

pid_t start_rank(const Job& job, const JobDirectory& directory, int rank, int restarts) {
  ComplaintPipe complaints;
  const pid_t parent = getpid();
  const pid_t child = checked(fork(), "cannot start a process for a rank");
  if (child == 0) {
    // No exception may leave here: it would unwind the child's copy of the whole job.
    try {
      die_with(parent);
      allow_cross_memory_attach(parent);
      become_rank(job, directory, rank, restarts);
    } catch (const Failure& failure) {
      complaints.send_and_exit(failure.what(), failure.status());
    } catch (const std::exception& error) {
      complaints.send_and_exit(error.what(), exit_status::launcher_failed);
    }
  }

  const std::string complaint = complaints.receive();
  if (complaint.empty()) return child;
  int wait_status = 0;
  waitpid(child, &wait_status, 0);
  throw Failure(WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : exit_status::launcher_failed,
                complaint);
}

void discard_input() {
  if (std::freopen("/dev/null", "r", stdin) == nullptr) {
    throw std::system_error(errno, std::generic_category(), "cannot open /dev/null");
  }
}

}  // namespace oriel::cli
