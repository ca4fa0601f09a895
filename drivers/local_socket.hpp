// Unix sequenced-packet sockets, over which the ranks on one host pass descriptors.
#pragma once

#include <sys/socket.h>
#include <sys/types.h>
#include <sys/un.h>

#include <span>
#include <string>

#include "base/basics.hpp"
#include "base/descriptor.hpp"

namespace oriel::drivers {

/// A socket address in the kernel's form. Throws `bad_option` if it is too long.
struct SocketName {
  explicit SocketName(const std::string& address);
  [[nodiscard]] const sockaddr* get() const noexcept {
    return reinterpret_cast<const sockaddr*>(&name);
  }

  sockaddr_un name{AF_UNIX, {}};
  socklen_t size;
};

inline constexpr std::size_t largest_local_message = 16 << 10;
/// The descriptors that one message can carry. The kernel's limit is 253.
inline constexpr std::size_t most_enclosed = 128;

/// A message with the descriptor that it carries, if any.
struct LocalMessage {
  std::string bytes;
  base::Descriptor enclosed{};
};

// Both give a socket that no forked child holds, or else an empty one and `errno`.

base::Descriptor make_local_socket(int flags = 0) noexcept;
/// `listener` must be readable, or not block.
base::Descriptor accept_waiting(const base::Descriptor& listener) noexcept;

// These calls block and throw. An address is a path, or an abstract name after an `@`. Both sides
// check that the other is a process of the same user.

base::Descriptor listen_at(const std::string& address);
base::Descriptor connect_to(const std::string& address);
/// Empty if the connecting process is another user's.
base::Descriptor accept_one(const base::Descriptor& listener);
/// Throws `peer_unreachable` at the deadline.
base::Descriptor accept_from(const base::Descriptor& listener, Time deadline);

/// Whether a message, or the socket's end, arrived before `until`.
bool await_readable(const base::Descriptor& socket, Time until);

/// Both throw `peer_lost` if the other end has closed.
void send_local(const base::Descriptor& socket, const LocalMessage& message);
LocalMessage receive_local(const base::Descriptor& socket);

// These never block. Those that send or receive give `would_block` or `peer_lost` if they could
// not.

Errc try_send_local(const base::Descriptor& socket, Bytes bytes,
                    const base::Descriptor& enclosed) noexcept;
Errc try_send_local(const base::Descriptor& socket, Bytes bytes,
                    std::span<const base::Descriptor> enclosed) noexcept;
Errc try_receive_local(const base::Descriptor& socket, LocalMessage& message);
/// The end of `enclosed` is left empty if the message has fewer descriptors, or if the process may
/// open no more.
Errc try_receive_local(const base::Descriptor& socket, std::string& bytes,
                       std::span<base::Descriptor> enclosed);
/// Whether the other end has closed, or its process has died.
[[nodiscard]] bool has_hung_up(const base::Descriptor& socket) noexcept;
/// The process at the other end, or 0 if it is outside this one's PID namespace.
[[nodiscard]] pid_t peer_process(const base::Descriptor& socket) noexcept;
[[nodiscard]] uid_t peer_user(const base::Descriptor& socket) noexcept;

}  // namespace oriel::drivers
