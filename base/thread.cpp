#include "base/thread.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <latch>
#include <memory>
#include <oriel/error.hpp>

#include "base/own_threads.hpp"
#include "base/scope_exit.hpp"

namespace oriel::base {

std::thread start_thread(std::function<void()> work, const char* name) try {
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::sigdelset(&all, SIGBUS);  // DPDK and `pools::FaultGuard` catch it; blocked, it ends the process
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  const ScopeExit restore{[&] { ::pthread_sigmask(SIG_SETMASK, &before, nullptr); }};

  const auto started = std::make_shared<std::latch>(1);
  pid_t id = 0;
  std::thread thread([started, &id, work = std::move(work), name] {
    ::pthread_setname_np(::pthread_self(), name);
    id = ::gettid();
    started->count_down();
    work();
  });
  started->wait();
  adopt_thread(id);
  return thread;
} catch (const std::system_error& refusal) {
  throw Error(
      Errc::out_of_memory,
      fmt::format("cannot start the thread '{}': {}; raise the limits on processes, address "
                  "space and data (ulimit -u, -v and -d), or lower a stack's (ulimit -s)",
                  name, std::strerror(refusal.code().value())));
}

}  // namespace oriel::base
