// How two endpoints open a connection, and whether it is open.
//
// The handshake is symmetric, so it does not matter who starts, or that both do:
//
//   A -> B   hello(nonce A)
//   B -> A   hello(nonce B, echo A)                A is established
//   A -> B   hello(nonce A, echo B, established)   B is established, and confirmed
//   B -> A   any frame                             A is confirmed, and stops repeating its hello
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "drivers/driver.hpp"
#include "transport/auth/identity.hpp"
#include "transport/datagram/timer.hpp"

namespace oriel::transport {

class Handshake {
 public:
  enum class State : std::uint8_t { idle, connecting, open, ended };

  /// What an authentic hello amounts to.
  enum class Verdict : std::uint8_t {
    stale,      ///< From an earlier incarnation of the peer, or an earlier attempt. Ignore it.
    forgotten,  ///< A server has removed this client before confirming, and offers new keys.
    no_echo,    ///< A first hello, or a replay. Answer it, but change nothing.
    too_short,  ///< It does not validate the path MTU. Start again with a padded hello.
    new_peer,   ///< It completes the handshake with a new incarnation: call `establish`.
    repeated,   ///< From the incarnation with which the handshake is complete.
  };

  /// `index` is this side's number for the connection.
  explicit Handshake(std::uint32_t index) noexcept : index_(index) {}

  [[nodiscard]] State state() const noexcept { return state_; }
  [[nodiscard]] std::uint32_t index() const noexcept { return index_; }
  [[nodiscard]] const Nonce& peer_nonce() const noexcept { return peer_nonce_; }
  /// Whether the peer is known to be established too.
  [[nodiscard]] bool is_confirmed() const noexcept { return is_confirmed_; }
  [[nodiscard]] Time started_at() const noexcept { return started_at_; }

  void start(Time now) noexcept {
    state_ = State::connecting;
    started_at_ = now;
  }
  /// Whether `timeout` has passed since this was first asked.
  [[nodiscard]] bool has_expired(Time now, Duration timeout) noexcept {
    return connect_timer_.has_expired(now, timeout);
  }

  /// A signed hello for rank `to`. `is_prompt` is as in `Hello`.
  [[nodiscard]] Hello make_hello(const Identity& own, Rank to, const Nonce& echo,
                                 std::size_t max_payload, bool is_prompt) const noexcept {
    Hello hello{};
    hello.to = static_cast<std::uint32_t>(to);
    hello.echo = echo;
    hello.connection_index = index_;
    hello.max_payload = static_cast<std::uint16_t>(max_payload);
    hello.established = state_ == State::open && echo == peer_nonce_ ? 1 : 0;
    hello.flags = is_prompt ? hello_is_prompt : 0;
    own.sign(hello);
    return hello;
  }
  /// Through a router, a hello and its answer are padded to the size of the frames that will
  /// follow, so that a smaller path MTU shows before any data depends on it. Otherwise zero.
  [[nodiscard]] std::size_t padded_size(const drivers::PathInfo& path) const noexcept {
    return path.is_routed ? std::min<std::size_t>(path.max_payload, peer_max_payload_) : 0;
  }

  /// `hello` came in a frame of `size` bytes.
  [[nodiscard]] Verdict on_hello(const Identity& own, const Hello& hello, std::size_t size,
                                 const drivers::PathInfo& path) noexcept {
    if (hello.incarnation < peer_incarnation_) return Verdict::stale;
    peer_max_payload_ = hello.max_payload;
    if (!own.is_fresh(hello)) return Verdict::no_echo;
    if (hello.incarnation == peer_incarnation_) {
      if (hello.nonce == peer_nonce_) return Verdict::repeated;
      return is_confirmed_ ? Verdict::stale : Verdict::forgotten;
    }
    // A peer that is established has validated the path already.
    const bool is_validated = hello.established != 0 || size >= padded_size(path);
    return is_validated ? Verdict::new_peer : Verdict::too_short;
  }
  void establish(const Hello& hello) noexcept {
    state_ = State::open;
    is_confirmed_ = false;
    peer_incarnation_ = hello.incarnation;
    peer_nonce_ = hello.nonce;
  }
  /// Returns whether that is news.
  bool confirm() noexcept { return !std::exchange(is_confirmed_, true); }
  /// Only a later incarnation of the peer can open the connection again.
  void end() noexcept { state_ = State::ended; }

 private:
  State state_ = State::idle;
  bool is_confirmed_ = false;
  std::uint16_t peer_max_payload_ = 0xffff;
  std::uint32_t index_;
  std::uint64_t peer_incarnation_ = 0;
  Nonce peer_nonce_{};
  Time started_at_;
  Timer connect_timer_;
};

}  // namespace oriel::transport
