// The exchange of a job that `ORIEL_ROOT` describes: rank 0 listens on TCP, and the others connect.
//
// The messages on each `SignedStream` are:
//
//   client   its rank, the job's size, and the milliseconds for which it will wait
//   server   ok                  at once, so that the client knows it has found the root
//   server   ok                  when every rank has arrived
//   client   a line              these two for each `allgather`
//   server   ok, and every rank's line
//
// In place of `ok` the server may send an error, which ends the exchange for all ranks. Only a rank
// that has proved the key can cause one. The connections last while one node is being made, so a
// later node, or a restarted rank, starts afresh.
#pragma once

#include <boost/core/noncopyable.hpp>
#include <memory>
#include <oriel/types.hpp>
#include <string>
#include <vector>

#include "base/basics.hpp"
#include "drivers/inet/resolver.hpp"

namespace oriel::dataplane::root {

/// How a rank finds its job, and what it claims to be there.
struct Membership {
  std::string address;  ///< `HOST:PORT`.
  Rank rank = 0;
  int size = 0;
  Bytes secret;
};

class Exchange : boost::noncopyable {
 public:
  virtual ~Exchange() = default;

  /// Every rank's line, in rank order. A line holds no null byte. Throws `peer_unreachable`.
  virtual std::vector<std::string> allgather(const std::string& line, Time deadline) = 0;
};

// Both wait for all ranks. They throw `bad_option`, `wire_unavailable`, `wrong_key`,
// `out_of_memory` or `peer_unreachable`.

/// For rank 0.
std::unique_ptr<Exchange> listen(const Membership& membership, Time deadline);
/// For the other ranks.
std::unique_ptr<Exchange> connect(const Membership& membership, Time deadline);

/// Throws `bad_option` unless `address` is `HOST:PORT`.
drivers::inet::HostAndPort parse_address(const std::string& address);

// The server's messages begin with a byte that holds an `Errc`, or 0 for `ok`.

std::string format_reply(const std::vector<std::string>& lines = {});
std::string format_reply(const Error& error);
/// Gives the lines, or throws the error.
std::vector<std::string> parse_reply(std::string_view reply);

}  // namespace oriel::dataplane::root
