// How a program attaches to a dataplane process. Each line is a parcel of words:
//
//   program    greeting, role, rank, size, meeting, join and peer timeouts in ms, faults, address,
//              meeting place, key
//   dataplane  ok, wire, wire address, the arena's largest size, shared memory's options
//   program    the arena's size, with its segment
//   program    for each rank of a job, its wire address
//   dataplane  ok, with the line's segment
//   dataplane  ok, with the bell
//
// In place of any of its lines the dataplane may say: no, an `Errc`, why.
#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "drivers/local_socket.hpp"

namespace oriel::dataplane {

/// It changes with anything here or in transport/relay/relay_format.hpp.
inline constexpr std::string_view attach_greeting = "oriel dataplane 2";
/// Stands for the `peer_timeout` of a job that has set none.
inline constexpr std::string_view host_timeout_word = "host";

struct ControlMessage {
  std::vector<std::string> words;
  base::Descriptor enclosed;
};

/// Its calls block until `deadline` at most, and then throw `dataplane_lost`.
class ControlSocket {
 public:
  /// `other` names the other side in errors.
  ControlSocket(const base::Descriptor& socket, std::string other, Time until)
      : deadline(until), socket_(socket), other_(std::move(other)) {}

  /// Only the last word may have a null byte in it.
  void say(std::initializer_list<std::string_view> words,
           const base::Descriptor& enclosed = base::Descriptor()) const;
  /// Also throws `protocol_violation` unless there are `count` words.
  [[nodiscard]] ControlMessage hear(std::size_t count) const;

  /// Never blocks.
  void refuse(const Error& error) const;
  /// Like `hear`, without the `ok`. Throws the refusal, if that comes instead.
  [[nodiscard]] ControlMessage hear_answer(std::size_t count) const;

  Time deadline;

 private:
  [[nodiscard]] drivers::LocalMessage receive() const;
  [[nodiscard]] ControlMessage split(drivers::LocalMessage parcel, std::size_t count) const;

  const base::Descriptor& socket_;
  std::string other_;
};

}  // namespace oriel::dataplane
