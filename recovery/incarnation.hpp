// One incarnation of a rank: the process from its start, or restart, to its end.
#pragma once

#include <atomic>
#include <string>

#include "pools/object_pool.hpp"
#include "recovery/checkpoint.hpp"
#include "recovery/job_control_page.hpp"
#include "recovery/logged_group.hpp"
#include "recovery/receive_tracker.hpp"
#include "recovery/sender_log.hpp"

namespace oriel::recovery {

/// Sender-based message logging on top of matching. `SenderLog` numbers and logs each message,
/// `ReceiveTracker` knows which numbers have arrived, and `DeterminantLog` records the outcomes
/// that timing decides. These outlast the matchers, which are replaced whenever any rank restarts.
/// The ranks then exchange summaries of what they have received, and resend the rest from their
/// logs.
///
/// Only the engine's holder uses it. Rank arguments are within the group. A call that throws
/// `log_failed` or `diverged` must be followed by `fail`.
class Incarnation final : collective::GroupOwner, match::MessageOwner, base::Completion::Watcher {
 public:
  /// Reads what the rank's earlier incarnations have left in `directory` and with the logger.
  Incarnation(const FilePath& directory, collective::GroupMembership membership,
              EventLogger& logger, JobControlPage& control_page);

  // Rejoining.

  /// Forgets the matchers, and returns this rank's summary for the others.
  std::string detach();
  /// Reposts the unfinished receives, and resends what the ranks' `summaries` lack. There are none
  /// if the join has failed.
  void attach(collective::GroupTable& groups, transport::Peers& peers,
              std::span<const std::string> summaries);
  /// Whether a connection has ended since `attach`. Any thread may ask.
  [[nodiscard]] bool has_lost_connection() const noexcept { return has_lost_connection_; }
  /// No rank can restart any more, so a lost peer is an error from now on.
  void make_final();

  /// Fails every request and later call, and asks the launcher to stop the job.
  void fail(const Error& error) override;
  [[nodiscard]] bool has_failed() const noexcept { return failure_.has_value(); }
  /// Does the work that callbacks from matching have deferred. Throws the incarnation's failure.
  void run_deferred() {
    if (is_scheduled_ || !receives_.acks_due.empty() || receives_.failure) [[unlikely]]
      on_scheduled();
    if (failure_) throw Error(*failure_);
  }

  // Messages.

  DeterminantLog& determinants() noexcept { return determinants_; }
  LoggedGroup& world() noexcept { return world_; }
  /// Whether ranks agree on each collective call before it runs. If not, the logs are release
  /// 0.1's.
  [[nodiscard]] bool checks_calls() const noexcept { return checks_calls_; }
  /// The least that a new group's context may be.
  [[nodiscard]] Context next_context() const noexcept { return next_context_; }
  LoggedGroup& add_group(match::Members members, Context context);
  void release_group(LoggedGroup& group) noexcept;
  /// Queues an asynchronous collective, which counts as an open request until it is released.
  collective::Operation& enqueue(LoggedGroup& group, const collective::Arguments& arguments);
  void on_collective_released(LoggedGroup& group) noexcept;

  void send(LoggedGroup& group, Context context, Rank to, Tag tag, Bytes data,
            SenderLog::Mode mode) {
    sender_log_.send(group.members().job_rank(to), context, tag, data, mode);
  }
  [[nodiscard]] match::Send* throttling_send(const LoggedGroup& group, Rank to) const noexcept {
    return sender_log_.throttling_send(group.members().job_rank(to));
  }
  LoggedRequest& send_synchronous(LoggedGroup& group, Rank to, Tag tag, Bytes data);
  LoggedRequest& receive(LoggedGroup& group, Context context, const Status& pattern,
                         MutableBytes buffer, base::HeapBytes staging = {},
                         std::optional<LoggedRequest::Destination> destination = {});
  /// May replace a probe's outcome. The pattern's source is a rank of the job.
  using ProbeFilter = std::function<Errc(match::Matcher&, const Status& pattern, Errc found)>;
  /// Probes once, and records nothing.
  Errc probe(LoggedGroup& group, const Status& pattern, Status& found,
             const ProbeFilter& filter = {});
  void note_wildcard_probe(LoggedGroup& group, Tag pattern_tag,
                           const Status& found) const noexcept {
    group.last_probe = {pattern_tag, found, receives_.is_in_prologue};
  }
  /// Whether a message that a replayed probe found is sure to be resent. In the prologue before a
  /// checkpoint is restored, its sender may have dropped it.
  [[nodiscard]] bool replays_all_messages() const noexcept { return !restored_; }

  /// Whether it is not yet done. Throws `diverged` if it never will be.
  [[nodiscard]] bool is_pending(const base::Completion& request) const {
    if (request.is_receive() && static_cast<const LoggedRequest&>(request).was_cancelled)
      determinants_.diverge("a wait for a receive that had been cancelled");
    return !request.done;
  }
  /// Whether a control message to another rank still waits for credit.
  [[nodiscard]] bool has_unsent_control() noexcept {
    return matchers_.control().unfinished_sends() != 0;
  }
  /// Whether an earlier incarnation went further.
  [[nodiscard]] bool is_replaying() const noexcept {
    return determinants_.is_replaying() || sender_log_.first_unreplayed_peer();
  }
  /// Throws `diverged` if so.
  void check_replay_complete() const;

  // Checkpoints, in incarnation_checkpoints.cpp. A misplaced call throws `invalid_argument`.

  std::optional<std::vector<std::byte>> restore();
  Checkpoint prepare_checkpoint();
  [[nodiscard]] FilePath checkpoint_path() const { return directory_ / "checkpoint"; }
  /// Call it once the file is written. Drops the determinants that it covers, and tells the senders
  /// which messages they may drop.
  void on_checkpoint(const Checkpoint& checkpoint);

 private:
  [[nodiscard]] bool expects(std::uint32_t context) const noexcept override {
    return context < context_limit && !matchers_.is_closed(context);
  }
  void on_scheduled() override;
  void on_lost() noexcept override;
  [[nodiscard]] bool can_restart_ranks() const noexcept override { return !is_final_; }
  void give_up(base::Completion& request) noexcept override;
  void release(base::Completion& completion) noexcept override;
  [[nodiscard]] const match::Members& group_of(const Completion& request) const noexcept override {
    return static_cast<const LoggedRequest&>(request).group->members();
  }
  [[nodiscard]] std::size_t capacity_of(const Completion& receive) const noexcept override {
    return static_cast<const LoggedRequest&>(receive).capacity();
  }
  /// Its matcher spans the whole job, whatever the group.
  [[nodiscard]] const match::Receive* posted_for(
      const Completion& receive) const noexcept override {
    return static_cast<const LoggedRequest&>(receive).inner;
  }
  void fail_unmatched(Completion& receive, Rank gone) override;
  void on_done() noexcept override { schedule(); }

  void schedule() noexcept;
  void receive_control();
  void fail_sends_to_lost_peers();
  LoggedRequest& new_request(LoggedGroup& group, base::Completion::Kind kind, const Status& status);
  void check_no_open_requests(const char* call) const;

  FilePath directory_;
  collective::GroupMembership membership_;
  JobControlPage& control_page_;
  bool checks_calls_;
  std::vector<std::byte> restored_state_;
  std::optional<Checkpoint> restored_;  // until the program takes it
  DeterminantLog determinants_;
  MatcherSet matchers_;
  pools::ObjectPool<LoggedRequest> requests_;
  SenderLog sender_log_;
  ReceiveTracker receives_;

  LoggedGroup world_;
  Context next_context_ = control_context + collective::GroupTable::contexts_per_group;
  Context prologue_contexts_ = context_limit;  // those below it are made again in every incarnation
  std::size_t groups_since_restore_ = 0;
  std::size_t open_collectives_ = 0;

  transport::Peers* peers_ = nullptr;
  match::Receive* control_receive_ = nullptr;
  NumberRange control_body_{};
  bool is_scheduled_ = false;
  bool is_final_ = false;
  std::atomic<bool> has_lost_connection_ = false;
  std::optional<Error> failure_;
};

}  // namespace oriel::recovery
