// The sender-based message log: a rank keeps what it has sent until its receivers' checkpoints
// cover it.
#pragma once

#include <vector>

#include "recovery/determinant_log.hpp"
#include "recovery/logged_request.hpp"
#include "recovery/matcher_set.hpp"

namespace oriel::recovery {

/// Rank arguments are the job's ranks.
class SenderLog {
 public:
  SenderLog(const FilePath& directory, int ranks, DeterminantLog& determinants,
            MatcherSet& matchers);

  enum class Mode { asynchronous, blocking, synchronous };
  /// Logs the message, sends it, and returns its sequence number. `data` is free on return. A
  /// message that an earlier incarnation logged is only compared with the log.
  Number send(Rank peer, Context context, Tag tag, Bytes data, Mode mode);
  /// The last send to `peer`, while it is a blocking one that is queued behind thousands of others.
  [[nodiscard]] match::Send* throttling_send(Rank peer) const noexcept {
    return channels_[peer].throttling_send;
  }
  /// Finishes the synchronous `request` once its message has been received.
  void await_ack(LoggedRequest& request);
  void on_control(Rank peer, ControlTag control_tag, const NumberRange& run);

  void suspend() noexcept;
  /// After the ranks have rejoined: resends all that `peer` has not received.
  void resume(Rank peer, NumberSet has_received);
  /// Finishes the requests that wait for `peer`.
  void fail(Rank peer, Errc cause) noexcept;

  /// How many messages the program has sent, as a checkpoint has it.
  [[nodiscard]] Number count(Rank peer) const noexcept { return channels_[peer].count; }
  void skip_to(Rank peer, Number count);
  /// Throws `diverged` if an earlier incarnation sent more.
  void check_replay_complete() const;
  /// A rank whose log has messages that this incarnation has yet to send.
  [[nodiscard]] std::optional<Rank> first_unreplayed_peer() const noexcept;

 private:
  struct Channel final : base::Completion::Watcher {
    explicit Channel(FilePath directory) : log(std::move(directory)) {}

    void on_done() noexcept override { match::release(*std::exchange(throttling_send, nullptr)); }

    Log log;
    Number count = 0;
    match::Send* throttling_send = nullptr;
    NumberSet received;  // the peer's summary, and acks that precede the replayed send
    NumberSet checkpointed;
    base::List<LoggedRequest, &LoggedRequest::hook> waiting;
  };

  static void detach(match::Send& send) noexcept;
  void compare_with_log(Rank peer, const Log::Record& record);

  DeterminantLog& determinants_;
  MatcherSet& matchers_;
  std::vector<Channel> channels_;
};

}  // namespace oriel::recovery
