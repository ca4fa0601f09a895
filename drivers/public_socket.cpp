#include "drivers/public_socket.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <cerrno>

namespace oriel::drivers {
namespace {

using base::Descriptor;

// The socket is non-blocking, so a listener with a full backlog cannot stall the caller.
Descriptor try_connect(const std::string& address) {
  const SocketName name(address);
  Descriptor socket = make_local_socket(SOCK_NONBLOCK);
  const bool is_connected = socket && ::connect(socket.get(), name.get(), name.size) == 0;
  return is_connected ? std::move(socket) : Descriptor();
}

bool is_stale_socket(const std::string& path) {
  struct stat status {};
  return ::lstat(path.c_str(), &status) == 0 && S_ISSOCK(status.st_mode) && !try_connect(path) &&
         errno == ECONNREFUSED;
}

Errc cause_for(int error, Errc otherwise) {
  return error == EACCES || error == EPERM ? Errc::permission_denied : otherwise;
}

}  // namespace

// The permissions are set between `bind` and `listen`, when nobody can connect yet.
PublicSocket::PublicSocket(std::string address, const Permissions& permissions)
    : address_(std::move(address)), listener_(make_local_socket(SOCK_NONBLOCK)) {
  const SocketName name(address_);
  const bool is_file = !address_.starts_with('@');
  const char* path = address_.c_str();
  if (is_file && is_stale_socket(address_)) ::unlink(path);
  const bool is_bound = listener_ && ::bind(listener_.get(), name.get(), name.size) == 0;
  if (is_bound &&
      (!is_file || (::chown(path, -1, permissions.group.value_or(-1)) == 0 &&
                    ::chmod(path, permissions.mode) == 0)) &&
      ::listen(listener_.get(), SOMAXCONN) == 0) {
    return;
  }
  const int error = errno;
  if (is_bound && is_file) ::unlink(path);
  throw Error(cause_for(error, Errc::wire_unavailable),
              fmt::format("cannot listen at '{}': {}", address_,
                          error == EADDRINUSE ? "a process listens there, or it is not a socket"
                                              : std::generic_category().message(error)));
}

PublicSocket::~PublicSocket() {
  if (!address_.starts_with('@')) ::unlink(address_.c_str());
}

Descriptor dial(const std::string& address, std::string_view whom, Errc absent) {
  if (Descriptor socket = try_connect(address)) return socket;
  const int error = errno;
  const Errc cause = cause_for(error, absent);
  throw Error(cause,
              fmt::format("cannot reach {} at '{}': {}; {}", whom, address,
                          std::generic_category().message(error),
                          cause == absent ? "check that it runs, and listens there"
                                          : "the socket's permissions must admit this user"));
}

}  // namespace oriel::drivers
