// The signals that ask a server to stop, as a descriptor.
#pragma once

#include <sys/signalfd.h>

#include <csignal>

#include "base/descriptor.hpp"
#include "cli/failure.hpp"

namespace oriel::cli {

/// Readable after SIGTERM or SIGINT. Call it before any thread starts.
inline base::Descriptor watch_for_stop() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGINT}) sigaddset(&signals, number);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);  // whoever reads the log may go
  return base::Descriptor(checked(signalfd(-1, &signals, SFD_CLOEXEC), "cannot watch for signals"));
}

}  // namespace oriel::cli
