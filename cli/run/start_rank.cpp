#include "cli/run/start_rank.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/descriptor.hpp"
#include "cli/failure.hpp"
#include "cli/run/recovery_directory.hpp"
#include "cli/run/signals.hpp"
#include "dataplane/bootstrap/cores.hpp"

namespace oriel::cli {
namespace {

void set_variable(const char* name, const std::string& value, bool replaces = true) {
  checked(setenv(name, value.c_str(), replaces ? 1 : 0), "cannot set a rank's environment");
}

void export_job_variables(const Job& job, const JobDirectory& directory, int rank) {
  set_variable("ORIEL_RANK", std::to_string(rank));
  set_variable("ORIEL_SIZE", std::to_string(job.size));
  set_variable("ORIEL_JOB_DIR", directory.path());
  set_variable("ORIEL_KEY_FILE", directory.key_file());
  unsetenv("ORIEL_ROOT");  // it would take the directory's place
  if (job.wire) set_variable("ORIEL_WIRE", *job.wire);
  if (job.faults) set_variable("ORIEL_FAULTS", *job.faults);
  if (job.continues) set_variable("ORIEL_PEER_TIMEOUT_MS", "10000", /*replaces=*/false);
}

// A job that is started by a rank of a recovering job must not inherit its recovery directory.
void export_recovery_variables(const Job& job, const JobDirectory& directory, int restarts) {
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

void die_with(pid_t parent) {
  checked(prctl(PR_SET_PDEATHSIG, SIGKILL), "cannot tie a rank to its supervisor");
  if (getppid() != parent) _exit(exit_status::launcher_failed);
}

// Yama forbids `process_vm_readv` between siblings unless they name a common ancestor as their
// tracer. A kernel without Yama refuses the request, and does not need it.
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
  export_job_variables(job, directory, rank);
  export_recovery_variables(job, directory, restarts);
  if (!job.cores.empty()) {
    const cpu_set_t only = dataplane::only_core(job.cores[rank % job.cores.size()]);
    checked(sched_setaffinity(0, sizeof only, &only), "cannot pin a rank to its core");
  }
  if (rank != 0) discard_input();
  Signals::unblock_all();
  execute(job.command);
}

}  // namespace

pid_t start_rank(const Job& job, const JobDirectory& directory, int rank, int restarts) {
  // The child writes here why it could not start. A successful `exec` closes the pipe unused.
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
  const base::Descriptor reader(ends[0]);
  base::Descriptor writer(ends[1]);
  const pid_t parent = getpid();
  const pid_t child = checked(fork(), "cannot start a process for a rank");
  if (child == 0) {
    // No exception may leave here: it would unwind the child's copy of the whole job.
    try {
      die_with(parent);
      allow_cross_memory_attach(parent);
      become_rank(job, directory, rank, restarts);
    } catch (const std::exception& error) {
      const auto* failure = dynamic_cast<const Failure*>(&error);
      const bool is_sent = write(writer.get(), error.what(), strnlen(error.what(), PIPE_BUF)) >= 0;
      _exit(is_sent && failure != nullptr ? failure->status() : exit_status::launcher_failed);
    }
  }

  writer = base::Descriptor();
  std::string message(PIPE_BUF, '\0');
  message.resize(checked(read(reader.get(), message.data(), PIPE_BUF), "cannot read a pipe"));
  if (message.empty()) return child;
  int wait_status = 0;
  waitpid(child, &wait_status, 0);
  throw Failure(WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : exit_status::launcher_failed,
                message);
}

void discard_input() {
  if (std::freopen("/dev/null", "r", stdin) == nullptr) {
    throw std::system_error(errno, std::generic_category(), "cannot open /dev/null");
  }
}

}  // namespace oriel::cli
