// How two endpoints open a connection, and whether it is open.
//
// Between ranks the handshake is symmetric, so it does not matter who starts, or that both do:
//
//   A -> B   hello(nonce A)
//   B -> A   hello(nonce B, echo A)                A is established
//   A -> B   hello(nonce A, echo B, established)   B is established, and confirmed
//   B -> A   any frame                             A is confirmed, and stops repeating its hello
//
// A server keeps nothing for a first hello. It has its client start at the second line, as B:
//
//   C -> S   hello(nonce C)
//   S -> C   hello(cookie, echo C, retry)          see `RetryCookies`
//   C -> S   hello(nonce C, echo cookie)           S is established, with the cookie as its nonce
//
// A refusal, or ICMP's "port unreachable", is unsigned, and anyone who has seen a hello can forge
// one. So the first only starts a *challenge*: a new nonce, which a second must quote. A rank
// puts it in its hellos' token, and a client sends it as a hello of its own.
#pragma once

#include <cstdint>
#include <oriel/error.hpp>
#include <utility>

#include "transport/auth/identity.hpp"
#include "transport/datagram/timer.hpp"

namespace oriel::transport {

class Handshake {
 public:
  enum class State : std::uint8_t { idle, connecting, open, ended };

  /// What an authentic hello amounts to.
  enum class Verdict : std::uint8_t {
    stale,     ///< From an earlier incarnation of the peer, or an earlier attempt. Ignore it.
    no_echo,   ///< A first hello, or a replay. Answer it, but change nothing.
    mismatch,  ///< One side encrypts, and the other does not.
    retry,     ///< A server's cookie, which is `peer_nonce` from here on. Answer it.
    new_peer,  ///< It completes the handshake with a new incarnation: call `establish`.
    repeated,  ///< From the incarnation with which the handshake is complete.
  };

  /// How long a real server has to contradict a refusal, which anyone on the path can forge.
  static constexpr Duration refusal_grace = std::chrono::milliseconds(500);

  /// `index` is this side's number for the connection. No other connection may have `nonce`.
  Handshake(std::uint32_t index, const Nonce& nonce) noexcept
      : index_(index), nonce_(nonce), challenge_(nonce) {}

  [[nodiscard]] State state() const noexcept { return state_; }
  [[nodiscard]] std::uint32_t index() const noexcept { return index_; }
  [[nodiscard]] const Nonce& nonce() const noexcept { return nonce_; }
  [[nodiscard]] const Nonce& peer_nonce() const noexcept { return peer_nonce_; }
  /// What this side's hellos carry in place of a token.
  [[nodiscard]] std::uint64_t hello_token() const noexcept {
    return reinterpret_cast<const Le56&>(challenge_);
  }
  [[nodiscard]] bool has_challenge() const noexcept { return challenge_ != nonce_; }
  /// It is `nonce` while there is none.
  [[nodiscard]] const Nonce& challenge() const noexcept { return challenge_; }
  void start_challenge(const Nonce& unguessable) noexcept { challenge_ = unguessable; }
  /// Whether the peer is known to be established too.
  [[nodiscard]] bool is_confirmed() const noexcept { return is_confirmed_; }
  /// When the first hello left that could have drawn the peer's last.
  [[nodiscard]] Time started_at() const noexcept { return started_at_; }

  void start(Time now) noexcept {
    state_ = State::connecting;
    if (!is_start_final_) started_at_ = now;
  }
  /// `start` was given the time of the latest poll. If the first tick finds that long past, the
  /// hello is likelier to have left just now.
  void on_tick(Time now) noexcept {
    if (!std::exchange(is_start_final_, true) && now - started_at_ > max_ack_delay)
      started_at_ = now;
  }
  /// Whether `timeout` has passed since this was first asked, or a refusal has had its grace.
  [[nodiscard]] bool has_expired(Time now, Duration timeout) noexcept {
    return connect_timer_.has_expired(now, timeout);
  }
  /// Why it fails if it expires.
  [[nodiscard]] Errc failure() const noexcept { return static_cast<Errc>(failure_); }
  /// For a refusal of the challenge. It expires after `refusal_grace`, unless it is established or
  /// has its first retry by then.
  void on_refusal(Errc cause, Time now) noexcept {
    if (!is_refused()) connect_timer_.set(now + refusal_grace);
    failure_ = static_cast<std::uint8_t>(cause);
  }

  /// A signed hello for rank `to`. `flags` are those of `Hello`.
  [[nodiscard]] Hello make_hello(const Identity& own, Rank to, const Nonce& echo,
                                 std::size_t max_payload, std::uint8_t flags) const noexcept {
    Hello hello{};
    hello.to = static_cast<std::uint32_t>(to);
    hello.nonce = nonce_;
    hello.echo = echo;
    hello.connection_index = index_;
    hello.max_payload = static_cast<std::uint16_t>(max_payload);
    hello.established = state_ == State::open && echo == peer_nonce_ ? 1 : 0;
    hello.flags = flags;
    own.sign(hello);
    return hello;
  }

  /// Only a hello that echoes this connection's nonce can change anything, since any other may be a
  /// recording.
  [[nodiscard]] Verdict on_hello(const Hello& hello, bool encrypts, Time now) noexcept {
    const bool is_retry = (hello.flags & hello_is_retry) != 0;
    if (hello.incarnation < peer_incarnation_) return Verdict::stale;
    if (is_retry && (state_ != State::connecting || hello.echo != nonce_)) return Verdict::stale;
    if (hello.echo != nonce_) {
      if (state_ == State::idle && !is_start_final_) time_from(now);
      return Verdict::no_echo;
    }
    if (hello.incarnation == peer_incarnation_) {
      return hello.nonce == peer_nonce_ ? Verdict::repeated : Verdict::stale;
    }
    if (((hello.flags & hello_encrypts) != 0) != encrypts) return Verdict::mismatch;
    if (!is_retry) return Verdict::new_peer;
    if (std::exchange(peer_nonce_, hello.nonce) == Nonce{}) on_first_retry(now);
    return Verdict::retry;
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
  static constexpr auto no_answer = static_cast<std::uint8_t>(Errc::peer_unreachable);

  [[nodiscard]] bool is_refused() const noexcept { return failure_ != no_answer; }
  void time_from(Time now) noexcept {
    started_at_ = now;
    is_start_final_ = true;
  }
  // A later one may be a duplicate or a recording, which must not put off a timeout.
  void on_first_retry(Time now) noexcept {
    if (is_refused()) connect_timer_.stop();
    failure_ = no_answer;
    challenge_ = nonce_;
    time_from(now);
  }

  State state_ = State::idle;
  bool is_confirmed_ = false;
  bool is_start_final_ = false;
  std::uint8_t failure_ = no_answer;
  std::uint32_t index_;
  std::uint64_t peer_incarnation_ = 0;
  Nonce nonce_;
  Nonce challenge_;
  Nonce peer_nonce_{};
  Time started_at_;
  Timer connect_timer_;
};

}  // namespace oriel::transport
