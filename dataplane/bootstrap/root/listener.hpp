// Rank 0's listening sockets, and the connections that have not proved the key yet.
#pragma once

#include <poll.h>

#include <deque>
#include <string>
#include <vector>

#include "dataplane/bootstrap/root/signed_stream.hpp"

namespace oriel::dataplane::root {

/// Anyone may connect, so it waits for no connection, and keeps only the newest few. A rank whose
/// connection is dropped tries again.
class Listener {
 public:
  /// A connection whose first message has a valid proof.
  struct Caller {
    SignedStream stream;
    std::string introduction;
  };

  /// `key` must outlive it and the streams. Throws `bad_option` or `wire_unavailable`.
  Listener(const std::string& address, const drivers::Authenticator& key);

  /// What to wait on before the next `poll`.
  [[nodiscard]] std::vector<pollfd> descriptors() const;
  /// Never blocks. Throws `out_of_memory` if the process has no descriptor left.
  std::vector<Caller> poll();

  [[nodiscard]] bool has_met_another_key() const noexcept { return has_met_another_key_; }

 private:
  void accept(const base::Descriptor& socket);

  const drivers::Authenticator& key_;
  std::vector<base::Descriptor> sockets_;
  std::deque<SignedStream> pending_;  // the oldest first
  bool has_met_another_key_ = false;
};

}  // namespace oriel::dataplane::root
