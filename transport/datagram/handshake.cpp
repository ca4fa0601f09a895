#include "transport/datagram/handshake.hpp"

#include <algorithm>

namespace oriel::transport {

Hello Handshake::make_hello(const Identity& own, Rank to, const Nonce& echo,
                            std::size_t max_payload, bool is_prompt) const noexcept {
  Hello hello{};
  hello.to = static_cast<std::uint32_t>(to);
  hello.echo = echo;
  hello.connection_index = index_;
  hello.max_payload = static_cast<std::uint16_t>(max_payload);
  hello.established = state_ == State::open && echo == peer_nonce_ ? 1 : 0;
  hello.is_prompt = is_prompt ? 1 : 0;
  own.sign(hello);
  return hello;
}

std::size_t Handshake::padded_size(const drivers::PathInfo& path) const noexcept {
  return path.is_routed ? std::min<std::size_t>(path.max_payload, peer_max_payload_) : 0;
}

Handshake::Verdict Handshake::on_hello(const Identity& own, const Hello& hello, std::size_t size,
                                       const drivers::PathInfo& path) noexcept {
  if (hello.incarnation < peer_incarnation_) return Verdict::stale;
  peer_max_payload_ = hello.max_payload;
  if (!own.is_fresh(hello)) return Verdict::no_echo;
  if (hello.incarnation == peer_incarnation_) return Verdict::repeated;
  // A peer that is established has validated the path already.
  const bool is_validated = hello.established != 0 || size >= padded_size(path);
  return is_validated ? Verdict::new_peer : Verdict::too_short;
}

void Handshake::establish(const Hello& hello) noexcept {
  state_ = State::open;
  is_confirmed_ = false;
  peer_incarnation_ = hello.incarnation;
  peer_nonce_ = hello.nonce;
}

}  // namespace oriel::transport
