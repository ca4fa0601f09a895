// Unix sockets that other users may connect to, if the socket's permissions allow it.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "drivers/local_socket.hpp"

namespace oriel::drivers {

struct Permissions {
  mode_t mode = 0660;
  std::optional<gid_t> group{};
};

/// Listens at a path, which its destructor removes, or at an abstract name after an `@`.
class PublicSocket {
 public:
  /// Replaces a socket that nobody listens at, and no other file. Throws `wire_unavailable` or
  /// `permission_denied`.
  PublicSocket(std::string address, const Permissions& permissions);
  ~PublicSocket();

  [[nodiscard]] const base::Descriptor& listener() const noexcept { return listener_; }
  /// Empty if no connection is pending. Never blocks.
  [[nodiscard]] base::Descriptor accept() const noexcept { return accept_waiting(listener_); }

 private:
  std::string address_;
  base::Descriptor listener_;
};

/// Connects to a `PublicSocket`, which `whom` names in errors. Throws `permission_denied`, or the
/// code `absent`.
base::Descriptor dial(const std::string& address, std::string_view whom, Errc absent);

}  // namespace oriel::drivers
