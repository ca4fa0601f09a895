// What a rank has sent, which it keeps until its receivers' checkpoints have it.
#pragma once

#include <vector>

#include "recovery/determinant_log.hpp"
#include "recovery/logged_request.hpp"
#include "recovery/matcher_set.hpp"

namespace oriel::recovery {

/// Ranks are the job's.
class SenderLog {
 public:
  SenderLog(const FilePath& directory, int ranks, DeterminantLog& journal, MatcherSet& post);

  enum class Mode { asynchronous, blocking, synchronous };
  /// Is done with `data` on return. A message that an earlier life sent is only compared.
  Number send(Rank peer, Context context, Tag tag, Bytes data, Mode mode);
  /// Whether the last message, a blocking one, has yet to leave and has very many ahead of it.
  [[nodiscard]] bool holds_back(Rank peer) const noexcept { return streams_[peer].held != nullptr; }
  /// Finishes `operation` once its message has been received.
  void await_receipt(LoggedRequest& operation);
  void on_notice(Rank peer, ControlTag notice, const NumberRange& run);

  void suspend() noexcept;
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
  struct Stream final : base::Completion::Watcher {
    explicit Stream(FilePath directory) : log(std::move(directory)) {}

    void on_done() noexcept override { match::release(*std::exchange(held, nullptr)); }

    Log log;
    Number count = 0;
    match::Send* held = nullptr;
    NumberSet received;  // as far as this rank knows, and may still need to
    NumberSet needless;
    base::List<LoggedRequest, &LoggedRequest::hook> waiting;
  };

  static void let_go(match::Send& send) noexcept;
  void compare(Rank peer, const Log::Record& record);

  DeterminantLog& determinants_;
  MatcherSet& matchers_;
  std::vector<Stream> streams_;
};

}  // namespace oriel::recovery
