// One life of a rank under recovery: its messages, logged and numbered, over matching that is
// thrown away and made anew whenever any rank restarts.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "pools/object_pool.hpp"
#include "recovery/checkpoint.hpp"
#include "recovery/job_control_page.hpp"
#include "recovery/logged_group.hpp"
#include "recovery/receive_tracker.hpp"
#include "recovery/sender_log.hpp"

namespace oriel::recovery {

/// Only the engine's holder uses it. Ranks are a circle's. A call that throws `log_failed` or
/// `diverged` must be followed by `fail`.
class Incarnation final : collective::GroupOwner,
                          base::Completion::Owner,
                          base::Completion::Watcher {
 public:
  /// Reads what the rank's earlier lives have left in `directory` and with the logger.
  Incarnation(const FilePath& directory, collective::GroupMembership place, EventLogger& logger,
              JobControlPage& board);
  Incarnation(const Incarnation&) = delete;
  Incarnation& operator=(const Incarnation&) = delete;
  ~Incarnation() = default;

  // Meetings.

  /// Forgets the matching, and returns what the other ranks must hear at the next meeting.
  std::string detach();
  /// `greetings` is empty if the meeting has failed.
  void attach(collective::GroupTable& groups, transport::Peers& peers,
              std::span<const std::string> greetings);
  /// Whether a connection has ended since then. Any thread may ask.
  [[nodiscard]] bool has_lost_touch() const noexcept { return has_lost_touch_; }
  void make_final();

  /// Fails every operation and later call, and asks the launcher to stop the job.
  void fail(const Error& error);
  /// Does what callbacks have left to do. Throws the session's failure.
  void attend() {
    if (is_stirred_ || !receives_.receipts_due.empty() || receives_.failure) [[unlikely]]
      on_scheduled();
    if (failure_) throw Error(*failure_);
  }

  // Messages.

  DeterminantLog& journal() noexcept { return determinants_; }
  LoggedGroup& world() noexcept { return world_; }
  /// Whether ranks agree on each collective call before it runs.
  [[nodiscard]] bool checks_calls() const noexcept { return checks_calls_; }
  /// The least that a new circle's context may be.
  [[nodiscard]] Context next_context() const noexcept { return next_context_; }
  LoggedGroup& add_circle(match::Members members, Context context);
  void let_go(LoggedGroup& circle) noexcept;

  /// Returns whether the sender should wait, for as long as `holds_back` says so.
  bool send(LoggedGroup& circle, Context context, Rank to, Tag tag, Bytes data,
            SenderLog::Mode mode) {
    sends_.send(circle.members().job_rank(to), context, tag, data, mode);
    return holds_back(circle, to);
  }
  [[nodiscard]] bool holds_back(const LoggedGroup& circle, Rank to) const noexcept {
    return sends_.holds_back(circle.members().job_rank(to));
  }
  LoggedRequest& send_synchronous(LoggedGroup& circle, Rank to, Tag tag, Bytes data);
  LoggedRequest& receive(LoggedGroup& circle, Context context, const Status& pattern,
                         MutableBytes landing, base::HeapBytes heap = {},
                         std::optional<LoggedRequest::Target> target = {});
  /// Has the last word on what a look for a pattern, in the job's ranks, has found.
  using Verdict = std::function<Errc(match::Matcher&, const Status& pattern, Errc found)>;
  /// Looks once, and records nothing.
  Errc probe(LoggedGroup& circle, const Status& pattern, Status& found,
             const Verdict& verdict = {});
  void note_sighting(LoggedGroup& circle, Tag asked, const Status& found) const noexcept {
    circle.sighting = {asked, found, receives_.is_in_prologue};
  }
  /// Whether a replay can count on the messages that its probes saw. A checkpoint may have them.
  [[nodiscard]] bool gets_all_again() const noexcept { return !restored_; }

  [[nodiscard]] static bool can_withdraw(const LoggedRequest& operation) noexcept {
    return !operation.done && !operation.is_matched;
  }
  /// Whether it is not yet done. Throws `diverged` if it never will be.
  [[nodiscard]] bool awaits(const LoggedRequest& operation) const {
    if (operation.is_withheld)
      determinants_.diverge("a wait for a receive that had been cancelled");
    return !operation.done;
  }
  /// Whether a notice to another rank still waits for credit.
  [[nodiscard]] bool owes_notices() noexcept { return matchers_.notices().unfinished_sends() != 0; }
  /// Throws `diverged` if an earlier life went further.
  void check_ended() const;

  // Checkpoints, in session_checkpoints.cpp. A misplaced call throws `invalid_argument`.

  std::optional<std::vector<std::byte>> restore();
  Checkpoint prepare_checkpoint();
  [[nodiscard]] FilePath checkpoint_path() const { return directory_ / "checkpoint"; }
  /// It has been written.
  void on_checkpoint(const Checkpoint& checkpoint);

 private:
  [[nodiscard]] bool expects(std::uint32_t context) const noexcept override {
    return context < context_limit && !matchers_.is_closed(context);
  }
  void on_scheduled() override;
  void on_lost() noexcept override;
  void give_up(base::Completion& request) noexcept override;
  void release(base::Completion& request) noexcept override;
  void on_done() noexcept override { stir(); }

  void stir() noexcept;
  void take_notices();
  void fail_sends_to_gone_peers();
  LoggedRequest& begin(LoggedGroup& circle, base::Completion::Kind kind, const Status& status);
  void check_at_rest(const char* call) const;

  FilePath directory_;
  collective::GroupMembership place_;
  JobControlPage& control_page_;
  bool checks_calls_;
  std::vector<std::byte> restored_state_;
  std::optional<Checkpoint> restored_;  // until the program takes it
  DeterminantLog determinants_;
  MatcherSet matchers_;
  pools::ObjectPool<LoggedRequest> operations_;
  SenderLog sends_;
  ReceiveTracker receives_;

  LoggedGroup world_;
  Context next_context_ = notice_context + collective::GroupTable::contexts_per_group;
  Context prologue_contexts_ = context_limit;  // those below it are made again in every life
  std::size_t later_circles_ = 0;

  transport::Peers* peers_ = nullptr;
  match::Receive* listening_ = nullptr;
  NumberRange heard_{};
  bool is_stirred_ = false;
  bool is_final_ = false;
  std::atomic<bool> has_lost_touch_ = false;
  std::optional<Error> failure_;
};

}  // namespace oriel::recovery
