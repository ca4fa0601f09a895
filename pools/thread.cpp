#include "pools/thread.hpp"

#include <csignal>
#include <future>

#include "pools/at_exit.hpp"

namespace oriel::pools {

std::thread start_thread(std::function<void()> work, const char* name) {
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  const AtExit restore{[&] { ::pthread_sigmask(SIG_SETMASK, &before, nullptr); }};

  std::promise<void> started;
  const std::future<void> has_started = started.get_future();
  std::thread thread([started = std::move(started), work = std::move(work), name]() mutable {
    ::pthread_setname_np(::pthread_self(), name);
    started.set_value();
    work();
  });
  has_started.wait();
  return thread;
}

}  // namespace oriel::pools
