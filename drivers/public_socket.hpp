// Unix sockets that any user may call, if the socket's permissions let them.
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

/// Listens at a path, which it removes at the end, or at an abstract name after an `@`.
class PublicSocket {
 public:
  /// Replaces a socket that nobody listens at, and no other file. Throws `wire_unavailable` or
  /// `permission_denied`.
  PublicSocket(std::string address, const Permissions& permissions);
  PublicSocket(const PublicSocket&) = delete;
  PublicSocket& operator=(const PublicSocket&) = delete;
  ~PublicSocket();

  [[nodiscard]] const base::Descriptor& listener() const noexcept { return listener_; }
  /// Empty if nobody is calling. Never blocks.
  [[nodiscard]] base::Descriptor accept() const noexcept;

 private:
  std::string address_;
  base::Descriptor listener_;
};

/// `whom` names the listener in errors. Throws `permission_denied`, or `absent`.
base::Descriptor dial(const std::string& address, std::string_view whom, Errc absent);

}  // namespace oriel::drivers
