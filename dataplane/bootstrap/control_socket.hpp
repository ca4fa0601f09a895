// The control socket, over which a client attaches to a dataplane process. Each message is a list
// of text fields, and may carry a descriptor:
//
//   client     version, role, rank, size, generation, join and peer timeouts in ms, faults,
//              address, path prefix, key
//   dataplane  ok, wire, wire address, the arena's largest size, shared memory's options
//   client     `udp`, only if the wire is `auto` and the job has other hosts
//   dataplane  ok, the wire address with a UDP socket
//   client     `check`, only if the job checks its addresses, and then each rank's wire address
//   dataplane  ok, why the check failed or an empty text
//   client     done, once all ranks have checked
//   client     the arena's size, with its memfd
//   client     for each rank of a job, its wire address
//   dataplane  ok, with the memfd of the `RelaySegment`
//   dataplane  ok, with the eventfd that wakes the client's core
//
// In place of any of its messages the dataplane may send: no, an `Errc`, the error's text.
#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "drivers/local_socket.hpp"

namespace oriel::dataplane {

/// It changes with the messages above, and with anything in a `RelaySegment`.
inline constexpr std::string_view attach_version = "oriel dataplane 3";
/// Sent as the peer timeout of a job that has set none.
inline constexpr std::string_view host_timeout_field = "host";
inline constexpr std::string_view add_udp_request = "udp";
inline constexpr std::string_view check_request = "check";

struct ControlMessage {
  std::vector<std::string> fields;
  base::Descriptor descriptor;
};

/// Its calls block until `deadline` at most, and then throw `dataplane_lost`.
class ControlSocket {
 public:
  /// `other` names the other side in errors.
  ControlSocket(const base::Descriptor& socket, std::string other, Time until)
      : deadline(until), socket_(socket), other_(std::move(other)) {}

  /// Fields are separated by null bytes, so only the last may contain one.
  void send(std::initializer_list<std::string_view> fields,
            const base::Descriptor& descriptor = base::Descriptor()) const;
  /// Also throws `protocol_violation` unless there are `count` fields.
  [[nodiscard]] ControlMessage receive(std::size_t count) const { return split(read(), count); }

  /// Sends a `no`. Never blocks.
  void reject(const Error& error) const;
  /// Like `receive`, but strips the leading `ok`. If a `no` comes instead, throws its error.
  [[nodiscard]] ControlMessage receive_reply(std::size_t count) const;

  Time deadline;

 private:
  [[nodiscard]] drivers::LocalMessage read() const;
  [[nodiscard]] ControlMessage split(drivers::LocalMessage raw, std::size_t count) const;

  const base::Descriptor& socket_;
  std::string other_;
};

}  // namespace oriel::dataplane
