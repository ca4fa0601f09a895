#include "cli/run/signals.hpp"

#include <fmt/format.h>

#include <cstring>
#include <initializer_list>

namespace oriel::cli {
namespace {

sigset_t set_of(std::initializer_list<int> numbers) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : numbers) sigaddset(&set, number);
  return set;
}

bool is_ignored(int number) {
  struct sigaction action {};
  sigaction(number, nullptr, &action);
  return action.sa_handler == SIG_IGN;
}

}  // namespace

Signals::Signals() : watched_(set_of({SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGCONT, SIGCHLD})) {
  // Under `nohup` the job must outlive its terminal.
  if (!is_ignored(SIGHUP)) sigaddset(&watched_, SIGHUP);

  // A closed stderr must not replace the job's status with SIGPIPE.
  sigset_t blocked = watched_;
  sigaddset(&blocked, SIGPIPE);
  sigprocmask(SIG_BLOCK, &blocked, nullptr);

  // SIG_IGN is inherited, and a shell script starts background commands with SIGINT and SIGQUIT
  // ignored. The ranks would then ignore those when they are forwarded, and an ignored SIGCHLD
  // would discard the ranks' statuses.
  for (const int number : {SIGCHLD, SIGINT, SIGQUIT, SIGTERM}) std::signal(number, SIG_DFL);
}

std::optional<Signal> Signals::next(Clock::time_point deadline) const {
  for (auto now = Clock::now(); now < deadline; now = Clock::now()) {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(deadline - now);
    const std::chrono::nanoseconds rest = deadline - now - seconds;
    const timespec timeout{.tv_sec = seconds.count(), .tv_nsec = rest.count()};
    siginfo_t details{};
    if (sigtimedwait(&watched_, &details, &timeout) > 0) {
      return Signal{details.si_signo, details.si_pid};
    }
  }
  return std::nullopt;
}

Signal Signals::next() const { return *next(Clock::time_point::max()); }

void Signals::unblock_all() noexcept {
  const sigset_t none = set_of({});
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

void Signals::suspend_self() noexcept {
  // Unlike SIGSTOP, SIGTSTP does nothing where there is no shell to resume the process.
  const sigset_t stop = set_of({SIGTSTP});
  std::raise(SIGTSTP);
  sigprocmask(SIG_UNBLOCK, &stop, nullptr);
  sigprocmask(SIG_BLOCK, &stop, nullptr);
}

std::string signal_name(int number) {
  const char* const abbreviation = sigabbrev_np(number);
  if (abbreviation == nullptr) return fmt::format("signal {}", number);
  return fmt::format("SIG{} ({})", abbreviation, sigdescr_np(number));
}

}  // namespace oriel::cli
