// Tells the ranks of a job each other's addresses: through a launcher, a callback, rank 0 or a
// directory.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dataplane/bootstrap/config.hpp"
#include "dataplane/bootstrap/root/exchange.hpp"

namespace oriel::dataplane {

/// Ranks may join a job any number of times, in one process or in several. Each time is a
/// *generation*, with an exchange of its own. That has one *round*, in which each rank gives a line
/// and gets all, and between hosts it may have more. In a directory, the first round's files are
/// named `GENERATION.RANK`, and the others' `GENERATION.RANK.ROUND`.
///
/// In a large job only rank 0 reads all those files. It copies their lines into one *table*, which
/// has `all` in place of the rank in its name, and the others read that.
class AddressExchange {
 public:
  /// `config` must outlive it. A server or a client exchanges nothing. With a root, it waits for
  /// all ranks, and throws as `root::connect` does.
  explicit AddressExchange(const Config& config);

  /// It is above 0, and rises with each generation.
  [[nodiscard]] std::uint64_t generation() const noexcept { return generation_; }
  /// The absolute path or `@NAME` with which this generation's files and sockets start.
  [[nodiscard]] std::string path_prefix() const;

  /// Publishes this rank's line, and waits for all. Throws `bad_option`, `peer_unreachable`,
  /// another rank's failure, or `protocol_violation` if a rank has another `wire_version`.
  [[nodiscard]] std::vector<std::string> exchange(const std::string& line, Time deadline);
  /// Begins the next round, which all ranks must do alike. From now on the others wait for this
  /// rank's line, or for its failure.
  void begin_round(Time deadline);
  /// Publishes an error in place of this round's line, unless that is out already.
  void publish_failure(const Error& error);

 private:
  [[nodiscard]] bool uses_files() const {
    return config_.launcher == nullptr && !config_.gather && config_.root.empty();
  }
  [[nodiscard]] std::string file_named(std::string_view owner) const;
  [[nodiscard]] std::string file_of(Rank rank) const { return file_named(std::to_string(rank)); }
  [[nodiscard]] bool is_cancelled() const;
  template <class Condition>
  bool await(Time deadline, Condition condition) const;
  [[nodiscard]] std::string await_file(Rank rank, Time deadline) const;
  [[nodiscard]] std::vector<std::string> read_files(std::string_view prefix, Time deadline) const;
  void write_table(std::span<const std::string> lines) const;

  const Config& config_;
  int size_;
  std::string directory_;  // or the `@NAME` that serves in place of one
  std::unique_ptr<root::Exchange> root_;
  std::uint64_t generation_ = 1;
  int round_ = 1;
  std::uint64_t launcher_round_ =
      0;  // the launcher numbers the rounds of all generations in one run
  bool has_gathered_ = false;
  bool has_peer_failed_ = false;
};

}  // namespace oriel::dataplane
