// Unix sequenced-packet sockets, over which the ranks on one host pass descriptors.
#pragma once

#include <sys/socket.h>
#include <sys/types.h>
#include <sys/un.h>

#include <string>

#include "pools/basics.hpp"
#include "pools/descriptor.hpp"

namespace oriel::drivers {

/// An address as the kernel takes it. Throws `bad_option` if it is too long.
struct SocketName {
  explicit SocketName(const std::string& address);
  [[nodiscard]] const sockaddr* get() const noexcept {
    return reinterpret_cast<const sockaddr*>(&name);
  }

  sockaddr_un name{AF_UNIX, {}};
  socklen_t size;
};

inline constexpr std::size_t largest_parcel = 16 << 10;

/// A message with the descriptor that it carries, if any.
struct Parcel {
  std::string bytes;
  pools::Descriptor enclosed{};
};

// Both give a socket that no forked child holds, or else an empty one and `errno`.

pools::Descriptor make_local_socket(int flags = 0) noexcept;
/// `listener` must be readable, or not block.
pools::Descriptor accept_waiting(const pools::Descriptor& listener) noexcept;

// These calls block and throw. An address is a path, or an abstract name after an `@`. Only this
// user's processes get through, in either direction.

pools::Descriptor listen_at(const std::string& address);
pools::Descriptor connect_to(const std::string& address);
/// Empty if the caller is another user's.
pools::Descriptor accept_one(const pools::Descriptor& listener);
/// Throws `peer_unreachable` at the deadline.
pools::Descriptor accept_from(const pools::Descriptor& listener, Time deadline);

/// Whether a message, or the socket's end, arrived before `until`.
bool await_readable(const pools::Descriptor& socket, Time until);

/// Both throw `peer_lost` if the other end has closed.
void send_parcel(const pools::Descriptor& socket, const Parcel& parcel);
Parcel receive_parcel(const pools::Descriptor& socket);

// These never block. The first two give `would_block` or `peer_lost` if they could not.

Errc try_send_parcel(const pools::Descriptor& socket, Bytes bytes,
                     const pools::Descriptor& enclosed) noexcept;
Errc try_receive_parcel(const pools::Descriptor& socket, Parcel& parcel);
/// Whether the other end has closed, or its process has died.
[[nodiscard]] bool has_hung_up(const pools::Descriptor& socket) noexcept;
/// The process at the other end, or 0 if it is outside this one's PID namespace.
[[nodiscard]] pid_t peer_process(const pools::Descriptor& socket) noexcept;
[[nodiscard]] uid_t peer_user(const pools::Descriptor& socket) noexcept;

}  // namespace oriel::drivers
