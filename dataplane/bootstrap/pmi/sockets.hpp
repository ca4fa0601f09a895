// Finds or opens the socket to a PMI launcher.
#pragma once

#include <sys/socket.h>

#include <string>

#include "base/descriptor.hpp"

namespace oriel::dataplane::pmi {

/// A duplicate of the descriptor in `PMI_FD`. Empty unless that is one end of a socket pair that
/// another process made: if a wrapper closed it, the number may now be any file of the program's.
base::Descriptor inherited_socket();

/// Keeps other processes, such as this one's children, from joining as the same rank for as long as
/// the result is open. `name` is the same for all that would. Throws `bad_option` if one has.
base::Descriptor claim_rank(const std::string& name);

/// The `HOST:PORT` in `PMI_PORT`.
class LauncherPort {
 public:
  /// Throws `bad_option`.
  explicit LauncherPort(const std::string& address);

  /// A duplicate of the connection that some other library in this process has to the port, if any.
  [[nodiscard]] base::Descriptor find_others_socket() const;
  /// A duplicate of this object's own connection, which the first call makes. Throws `bad_option`.
  [[nodiscard]] base::Descriptor own_socket();

 private:
  std::string text_;
  sockaddr_storage address_{};
  socklen_t address_size_ = 0;
  base::Descriptor own_;
};

/// The inode's number, which all descriptors of one socket share, or 0.
ino_t inode_of(int socket);

}  // namespace oriel::dataplane::pmi
