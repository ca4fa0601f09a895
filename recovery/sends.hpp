// What a rank has sent, which it keeps until its receivers' checkpoints have it.
#pragma once

#include <vector>

#include "recovery/journal.hpp"
#include "recovery/operation.hpp"
#include "recovery/post.hpp"

namespace oriel::recovery {

/// Ranks are the job's.
class Sends {
 public:
  Sends(const FilePath& directory, int ranks, Journal& journal, Post& post);

  /// Is done with `data` on return. A message that an earlier life sent is only compared.
  Number send(Rank peer, Context context, Tag tag, Bytes data, bool is_synchronous);
  /// Finishes `operation` once its message has been received.
  void await_receipt(Operation& operation);
  void on_notice(Rank peer, Notice notice, const Run& run);

  /// After a meeting: sends all that `peer` lacks.
  void resume(Rank peer, NumberSet has_received);
  /// Finishes the operations that wait for `peer`.
  void fail(Rank peer, Errc cause) noexcept;

  /// How many messages the program has sent, as a checkpoint has it.
  [[nodiscard]] Number count(Rank peer) const noexcept { return streams_[peer].count; }
  void skip_to(Rank peer, Number count);
  /// Throws `diverged` if an earlier life sent more.
  void check_ended() const;

 private:
  struct Stream {
    Log log;
    Number count = 0;
    NumberSet received{};  // as far as this rank knows, and may still need to
    NumberSet needless{};
    pools::List<Operation, &Operation::hook> waiting{};
  };

  void compare(Rank peer, const Log::Record& record);

  Journal& journal_;
  Post& post_;
  std::vector<Stream> streams_;
};

}  // namespace oriel::recovery
