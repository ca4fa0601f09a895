// Unix sequenced-packet sockets, for setting up memif links. These calls block and throw.
#pragma once

#include <string>

#include "pools/basics.hpp"
#include "pools/descriptor.hpp"

namespace oriel::drivers::dpdk {

// An address is a path, or an abstract name after an `@`. Only this user's processes get through.

pools::Descriptor listen_at(const std::string& address);
pools::Descriptor connect_to(const std::string& address);
/// Throws `peer_unreachable` at the deadline.
pools::Descriptor accept_from(const pools::Descriptor& listener, Time deadline);

/// Whether a message, or the socket's end, arrived before `until`.
bool await_readable(const pools::Descriptor& socket, Time until);

/// A message with the descriptor that it carries, if any.
struct Parcel {
  std::string bytes;
  pools::Descriptor enclosed{};
};

/// Both throw `peer_lost` if the other end has closed.
void send_parcel(const pools::Descriptor& socket, const Parcel& parcel);
Parcel receive_parcel(const pools::Descriptor& socket);

}  // namespace oriel::drivers::dpdk
