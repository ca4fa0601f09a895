// Tells the ranks of a job each other's addresses: through a launcher, a callback or a directory.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "dataplane/bootstrap/config.hpp"

namespace oriel::dataplane {

/// Ranks may join a job any number of times, in one process or in several. Each time is a
/// *generation*, with an exchange of its own. In a directory, its files are named
/// `GENERATION.RANK`.
class AddressExchange {
 public:
  /// `config` must outlive it. A server or a client exchanges nothing.
  explicit AddressExchange(const Config& config);

  /// Counts from 1.
  [[nodiscard]] std::uint64_t generation() const noexcept { return generation_; }
  /// The absolute path or `@NAME` with which this generation's files and sockets start.
  [[nodiscard]] std::string path_prefix() const;

  /// Publishes this rank's address, and waits for all. Throws `bad_option`, `peer_unreachable`,
  /// another rank's failure, or `protocol_violation` if a rank has another `wire_version`.
  [[nodiscard]] std::vector<std::string> exchange(const std::string& address, Time deadline) const;
  /// Publishes an error in place of this rank's address, unless the address is out already.
  void publish_failure(const Error& error) const;

 private:
  [[nodiscard]] bool uses_files() const { return config_.launcher == nullptr && !config_.gather; }
  [[nodiscard]] std::string file_of(Rank rank) const;
  [[nodiscard]] std::string await_file(Rank rank, Time deadline) const;

  const Config& config_;
  int size_;
  mutable bool has_gathered_ = false;
  mutable bool has_peer_failed_ = false;
  std::uint64_t generation_ = 1;
};

}  // namespace oriel::dataplane
