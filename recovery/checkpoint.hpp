// A rank's checkpoint file.
#pragma once

#include <optional>
#include <vector>

#include "recovery/context.hpp"
#include "recovery/determinant_log.hpp"

namespace oriel::recovery {

/// Oriel's part of the file. The program's state follows it.
struct Checkpoint {
  struct Peer {
    Number sent = 0;
    NumberSet received;  ///< The messages received since `restore`.
  };

  DeterminantLog::Position position;
  std::uint64_t receives = 0;
  Context next_context = 0;
  std::vector<Peer> peers;

  /// Replaces the file atomically, or throws `log_failed` and leaves it as it was.
  void write(const FilePath& path, Bytes state) const;
  /// Nothing if there is no such file. Throws `log_failed`.
  static std::optional<Checkpoint> read(const FilePath& path, int ranks,
                                        std::vector<std::byte>& state);
};

}  // namespace oriel::recovery
