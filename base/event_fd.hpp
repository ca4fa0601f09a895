// A descriptor that any thread can make readable.
#pragma once

#include <fmt/core.h>
#include <sys/eventfd.h>

#include <cerrno>
#include <oriel/error.hpp>
#include <system_error>

#include "base/descriptor.hpp"

namespace oriel::base {

/// For a call that makes or registers a descriptor, and has just set `errno` if it failed. Throws
/// `out_of_memory`.
inline int check_descriptor_call(int result, const char* call) {
  if (result >= 0) return result;
  throw Error(Errc::out_of_memory,
              fmt::format("{}: {}; close some descriptors, or raise their limit with 'ulimit -n'",
                          call, std::generic_category().message(errno)));
}

class EventFd {
 public:
  /// Throws `out_of_memory`.
  EventFd() : event_(check_descriptor_call(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")) {}

  [[nodiscard]] int get() const noexcept { return event_.get(); }
  void raise() const noexcept { ::eventfd_write(get(), 1); }
  void lower() const noexcept {
    eventfd_t raised = 0;
    ::eventfd_read(get(), &raised);
  }

 private:
  Descriptor event_;
};

}  // namespace oriel::base
