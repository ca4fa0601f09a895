// Makes the limit on a file's size (ulimit -f) an error, and not a signal.
#pragma once

#include <pthread.h>

#include <boost/core/noncopyable.hpp>
#include <cerrno>
#include <csignal>
#include <ctime>

namespace oriel::base {

/// In its scope, a call by this thread that would pass the limit fails with `EFBIG`. The kernel
/// sends SIGXFSZ to the calling thread, so blocking it here and discarding it afterwards leaves the
/// program's own handler alone. It preserves `errno`.
class FileSizeSignalGuard : boost::noncopyable {
 public:
  FileSizeSignalGuard() noexcept {
    ::sigemptyset(&signal_);
    ::sigaddset(&signal_, SIGXFSZ);
    sigset_t before;
    ::pthread_sigmask(SIG_BLOCK, &signal_, &before);
    was_blocked_ = ::sigismember(&before, SIGXFSZ) == 1;
    sigset_t pending;
    was_pending_ =
        was_blocked_ && ::sigpending(&pending) == 0 && ::sigismember(&pending, SIGXFSZ) == 1;
  }
  ~FileSizeSignalGuard() {
    const int cause = errno;
    const timespec no_wait{};
    if (!was_pending_) ::sigtimedwait(&signal_, nullptr, &no_wait);
    if (!was_blocked_) ::pthread_sigmask(SIG_UNBLOCK, &signal_, nullptr);
    errno = cause;
  }

 private:
  sigset_t signal_;
  bool was_blocked_;
  bool was_pending_;
};

}  // namespace oriel::base
