// Gives a server's ranks to clients that come and go.
#pragma once

#include <boost/circular_buffer.hpp>
#include <map>
#include <vector>

#include "drivers/driver.hpp"
#include "transport/datagram/server/free_ranks.hpp"
#include "transport/datagram/server/retry_cookies.hpp"
#include "transport/peers.hpp"

namespace oriel::transport {

class DatagramPoller;

/// Whether `hello` is signed with the endpoint's key, by a rank that a datagram wire reaches.
[[nodiscard]] bool is_valid(const Hello& hello, const Peers& peers) noexcept;

/// What is kept of a freed connection: its inbound token, and the answer to a frame that has it.
/// That is one packet, protected once, so sending it again repeats no use of a nonce.
struct Tombstone {
  std::uint64_t token;
  FrameHeader closed;
};

/// Adds a peer for each client that returns a cookie, and removes it when the client has gone. The
/// cookie is the server's nonce, so each client has keys of its own.
///
/// A cookie does not prove the client's address: a third party can fetch one for its own address
/// with a copy of the first hello, pass it on to the client, and copy the answer too. So a client
/// is *unconfirmed* until its first frame, which counts only once and so cannot be a late copy.
/// Until then its route leads to whichever address has last returned a cookie, and after that to
/// the frame's source.
///
/// A client that did not close, such as one that was stopped for too long, may not know that it has
/// been removed. As in QUIC's closing state, its frames are answered with `closed`. Those of a
/// client that this process never knew, such as its predecessor's, are answered with `reset`.
class Admission final : Listener {
 public:
  Admission(Peers& peers, DatagramPoller& poller, drivers::Driver& driver);

  [[nodiscard]] bool listens_on(const drivers::Driver& driver) const noexcept {
    return &driver == &driver_;
  }
  /// Returns false if the sender is refused for its key or its version.
  bool on_hello(const Hello& hello, const pools::Fragment& frame);
  /// `frame` is authentic. The poller calls this only while some client is unconfirmed.
  void on_frame(Rank client, const pools::Fragment& frame);
  /// Answers a frame that no connection accepts.
  void on_unknown_token(const FrameHeader& header, const pools::Fragment& frame);
  /// The connection to the client with that nonce has ended.
  void on_ended(const Nonce& client) noexcept { departed_.push_back(client); }
  void on_tick(Time now);

 private:
  struct Unconfirmed {
    drivers::Sender address;  ///< Where its route leads.
    bool accepts_gso;
  };

  void hold(Rank rank, RankHold reason) noexcept override { free_ranks_.hold(rank, reason); }
  void stop_admitting() noexcept override { is_admitting_ = false; }
  void admit(const Hello& hello, const pools::Fragment& frame);
  void on_repeated_hello(Rank client, const Hello& hello, const pools::Fragment& frame);
  void route_to_sender(Rank client, Unconfirmed& state, const pools::Fragment& frame);
  void remove_departed();
  void send_retry(const Hello& hello, const pools::Fragment& frame);
  void refuse(const Hello& hello, const pools::Fragment& frame, Errc cause);
  void answer(const pools::Fragment& frame, const HandshakeHeader& header, Bytes body = {});

  Peers& peers_;
  DatagramPoller& poller_;
  drivers::Driver& driver_;
  bool encrypts_;
  RetryCookies cookies_;
  FreeRanks free_ranks_;
  std::map<Nonce, Rank> clients_;
  std::map<Rank, Unconfirmed> unconfirmed_;
  std::vector<Nonce> departed_;  // it has room for every client
  boost::circular_buffer<Tombstone> tombstones_{1024};
  bool is_admitting_ = true;
  bool has_reported_version_ = false;
  bool has_reported_mismatch_ = false;
  Time next_accept_;
  Time next_sweep_;
};

}  // namespace oriel::transport
