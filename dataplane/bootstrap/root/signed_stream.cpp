#include "dataplane/bootstrap/root/signed_stream.hpp"

#include <fmt/format.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <boost/endian/conversion.hpp>

#include "drivers/local_socket.hpp"
#include "transport/auth/identity.hpp"

namespace oriel::dataplane::root {
namespace {

constexpr std::string_view protocol_name = "oriel root 1 ";
constexpr std::size_t length_size = sizeof(std::uint32_t);
using Proof = std::array<std::uint8_t, 32>;

std::string transcript(std::string_view from, std::string_view to, std::uint64_t number,
                       std::string_view text) {
  return fmt::format("{} {} {} {}", from, to, number, text);
}

template <class Attempt>
SignedStream::Outcome retry_until(Time deadline, const base::Descriptor& socket, Attempt attempt) {
  SignedStream::Outcome outcome = attempt();
  while (outcome == SignedStream::Outcome::incomplete && Clock::now() < deadline) {
    drivers::await_readable(socket, deadline);
    outcome = attempt();
  }
  return outcome;
}

}  // namespace

SignedStream::SignedStream(base::Descriptor socket, const drivers::Authenticator& key)
    : socket_(std::move(socket)),
      key_(&key),
      own_greeting_(fmt::format("{}{:02x}\n", protocol_name,
                                fmt::join(transport::Identity::random_nonce(), ""))) {
  constexpr int on = 1;
  ::setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  write(own_greeting_, {});
}

// A socket that connects to a free port of its own host can get that very port, and so hear its own
// greeting.
SignedStream::Outcome SignedStream::receive_greeting() {
  if (!peer_greeting_.empty()) return Outcome::arrived;
  const Outcome outcome = fill(own_greeting_.size());
  const bool is_ours = protocol_name.starts_with(input_.substr(0, protocol_name.size()));
  if (!is_ours || input_ == own_greeting_) return Outcome::foreign;
  if (outcome == Outcome::arrived) peer_greeting_ = std::exchange(input_, {});
  return outcome;
}

SignedStream::Outcome SignedStream::receive(std::string& text, std::size_t longest) {
  Outcome outcome = receive_greeting();
  if (outcome == Outcome::arrived) outcome = fill(length_size);
  if (outcome != Outcome::arrived) return outcome;
  const std::size_t length =
      boost::endian::load_little_u32(reinterpret_cast<const unsigned char*>(input_.data()));
  if (length > longest) return Outcome::foreign;
  outcome = fill(length_size + length + sizeof(Proof));
  if (outcome != Outcome::arrived) return outcome;

  const std::string message = std::exchange(input_, {});
  text = message.substr(length_size, length);
  Proof proof{};
  std::ranges::copy(message.substr(length_size + length), proof.begin());
  const std::string signed_text = transcript(peer_greeting_, own_greeting_, received_++, text);
  return key_->verify(std::as_bytes(std::span(signed_text)), proof) ? Outcome::arrived
                                                                    : Outcome::wrong_key;
}

SignedStream::Outcome SignedStream::await(std::string& text, std::size_t longest, Time deadline) {
  return retry_until(deadline, socket_, [&] { return receive(text, longest); });
}

SignedStream::Outcome SignedStream::await_greeting(Time deadline) {
  return retry_until(deadline, socket_, [&] { return receive_greeting(); });
}

void SignedStream::send(std::string_view text, Time deadline) {
  const std::string signed_text = transcript(own_greeting_, peer_greeting_, sent_++, text);
  Proof proof{};
  key_->sign(std::as_bytes(std::span(signed_text)), proof);
  std::string message(length_size, '\0');
  boost::endian::store_little_u32(reinterpret_cast<unsigned char*>(message.data()),
                                  static_cast<std::uint32_t>(text.size()));
  write(message.append(text).append(proof.begin(), proof.end()), deadline);
}

SignedStream::Outcome SignedStream::fill(std::size_t size) {
  std::array<char, 16 << 10> piece;
  while (input_.size() < size) {
    const ssize_t count =
        ::recv(socket_.get(), piece.data(), std::min(piece.size(), size - input_.size()), 0);
    if (count <= 0) return count < 0 && errno == EAGAIN ? Outcome::incomplete : Outcome::closed;
    input_.append(piece.data(), count);
  }
  return Outcome::arrived;
}

void SignedStream::write(std::string_view bytes, Time deadline) const noexcept {
  while (!bytes.empty()) {
    const ssize_t count = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno != EAGAIN || !await_writable(socket_, deadline)) {
      return void(::shutdown(socket_.get(), SHUT_RDWR));
    }
  }
}

const char* describe(SignedStream::Outcome outcome) noexcept {
  using enum SignedStream::Outcome;
  return outcome == incomplete ? "stayed silent"
         : outcome == closed   ? "hung up"
         : outcome == foreign  ? "spoke another protocol"
                               : "sent a message that the key did not sign";
}

bool await_writable(const base::Descriptor& socket, Time until) noexcept {
  for (pollfd watched{socket.get(), POLLOUT, 0}; Clock::now() < until;) {
    if (::poll(&watched, 1, 10) > 0) return true;
  }
  return false;
}

}  // namespace oriel::dataplane::root
