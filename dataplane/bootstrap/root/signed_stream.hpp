// Messages over a TCP connection, each signed with the job's key.
//
// Each side first sends a greeting with a random nonce. A message is then its length, its text, and
// a proof over the sender's nonce, the receiver's, the message's number and the text. So none can
// be changed, reordered, reflected, or replayed on another connection. The text is not encrypted.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "drivers/authenticator.hpp"

namespace oriel::dataplane::root {

class SignedStream {
 public:
  enum class Outcome : std::uint8_t {
    arrived,
    incomplete,
    closed,
    foreign,    ///< The other side speaks another protocol, or its message is too long.
    wrong_key,  ///< The message's proof does not hold.
  };

  /// Sends the greeting. `socket` is connected and does not block, and `key` must outlive this.
  SignedStream(base::Descriptor socket, const drivers::Authenticator& key);

  [[nodiscard]] const base::Descriptor& socket() const noexcept { return socket_; }

  /// Takes the next message, if all of it has arrived. Never blocks.
  Outcome receive(std::string& text, std::size_t longest);
  /// The same, but gives `incomplete` only at the deadline.
  Outcome await(std::string& text, std::size_t longest, Time deadline);
  Outcome await_greeting(Time deadline);
  /// Needs the other side's greeting. If the connection has closed, or has no room by `deadline`,
  /// the next `receive` gives `closed`.
  void send(std::string_view text, Time deadline);

 private:
  /// Takes the other side's greeting, unless it has already.
  Outcome receive_greeting();
  /// Reads until `input_` holds `size` bytes.
  Outcome fill(std::size_t size);
  void write(std::string_view bytes, Time deadline) const noexcept;

  base::Descriptor socket_;
  const drivers::Authenticator* key_;
  std::string own_greeting_;
  std::string peer_greeting_;
  std::string input_;  // the part of the next message that has arrived
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;
};

/// What the other side has done, if `outcome` is not `arrived` when the time is up.
const char* describe(SignedStream::Outcome outcome) noexcept;

/// Waits until a socket that does not block has connected or failed, or has room to send.
bool await_writable(const base::Descriptor& socket, Time until) noexcept;

}  // namespace oriel::dataplane::root
