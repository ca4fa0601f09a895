// How the command ends in failure: a message for stderr, and the status to exit with.
#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

namespace oriel::cli {

/// The command's own exit statuses. They follow `env` and the shell, so that they stand apart from
/// those that ranks commonly return.
namespace exit_status {
inline constexpr int bad_usage = 2;
inline constexpr int launcher_failed = 125;
inline constexpr int cannot_execute = 126;
inline constexpr int not_found = 127;
constexpr int of_signal(int signal) { return 128 + signal; }
}  // namespace exit_status

class Failure : public std::runtime_error {
 public:
  Failure(int status, const std::string& message) : std::runtime_error(message), status_(status) {}

  [[nodiscard]] int status() const noexcept { return status_; }

 private:
  int status_;
};

template <class... Arguments>
Failure usage_error(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return {exit_status::bad_usage, fmt::format(format, std::forward<Arguments>(arguments)...)};
}

/// Returns a system call's result. If that is negative, throws `message` with `errno`'s text.
template <typename Result>
Result checked(Result result, const char* message) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), message);
  return result;
}

}  // namespace oriel::cli
