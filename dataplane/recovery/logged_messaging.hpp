// Messaging with sender-based message logging, for a job that runs under `oriel run --recover`.
#pragma once

#include <atomic>
#include <memory>

#include "dataplane/messaging/messaging.hpp"
#include "dataplane/messaging/node_core.hpp"
#include "dataplane/messaging/wait_monitor.hpp"
#include "dataplane/recovery/recovery_manager.hpp"

namespace oriel::dataplane {

/// Each call runs as commands on the rank's `recovery::Incarnation`. A call whose outcome depends
/// on timing goes through `decide`, which records that outcome as a determinant, or during a replay
/// takes it from the log. Groups are `LoggedGroup`s, and completions are `LoggedRequest`s or
/// collectives' `Operation`s.
class LoggedMessaging final : public Messaging {
 public:
  /// Reads the rank's logs. Throws `log_failed` or `not_recoverable`.
  static std::unique_ptr<LoggedMessaging> make(NodeCore& node, const Config& config);
  LoggedMessaging(NodeCore& node, const Config& config) : Messaging(node), manager_(node, config) {}

  Runtime join(const Config& /*config*/) override { return manager_.join(); }
  Runner& open_world() override { return manager_.attach(); }
  void start() override { manager_.start(); }
  Errc await_other_ranks(std::optional<Deadline> deadline) override {
    node_.executor.call([this] { abandon_collectives(); });
    return manager_.leave(deadline);
  }

  void require(Feature feature) const override;
  /// Always false: whether a frame moved depends on timing, and is not logged.
  bool poll() noexcept override {
    node_.executor.poll();
    return false;
  }
  std::optional<std::vector<std::byte>> restore() override;
  void checkpoint(Bytes state) override;

  std::uint32_t reserve_context() override;
  Runner& add_group(const match::Members& members,
                    const std::vector<std::uint32_t>& first_contexts) override;
  void release_group(Runner& group, bool /*is_checked*/) noexcept override {
    incarnation_.release_group(group_of(group));
  }
  Errc run_collective(Runner& group, Deadline deadline,
                      const std::function<Errc(Runner&)>& start) override;
  Completion& start_collective(Runner& group, const collective::Arguments& arguments) override;

  Completion* start_send(Runner& group, Rank to, Tag tag, Bytes data, SendMode mode,
                         Deadline deadline) override;
  Completion* start_send(Runner& group, Rank to, Tag tag, Bytes data,
                         const datatype::Typemap& typemap, SendMode mode,
                         Deadline deadline) override;
  Errc try_send(Runner& group, Rank to, Tag tag, Bytes data) noexcept override;
  Status receive(Runner& group, Rank from, Tag tag, MutableBytes buffer,
                 Deadline deadline) override;
  Completion& start_receive(Runner& group, Rank from, Tag tag, MutableBytes buffer) override;
  Completion& start_receive(Runner& group, Rank from, Tag tag, MutableBytes buffer,
                            SharedTypemap typemap) override;

  Errc probe(Runner& group, const Status& pattern, Deadline deadline, Status& found,
             Completion** claim) override;
  Errc try_probe(Runner& group, const Status& pattern, Status& found,
                 Completion** claim) noexcept override;
  Errc view_claimed(Completion& claim, Deadline deadline, Bytes& payload) override;
  void receive_claimed(Completion& claim, std::size_t size, MutableBytes buffer,
                       SharedTypemap typemap) override;

  void decide_wait(Completion& request, Deadline deadline) override;
  bool decide_all(std::span<Request> requests, Deadline deadline, AtDeadline at_deadline) override;
  std::optional<std::size_t> decide_any(std::span<Request> requests, Deadline deadline,
                                        AtDeadline at_deadline) override;

  bool cancel(Completion& request) noexcept override;
  void give_up(Completion& request) noexcept override;
  std::size_t wait_queue(CompletionList& queue, std::span<Completed> completed,
                         Deadline deadline) override;
  std::size_t poll_queue(CompletionList& queue, std::span<Completed> completed) noexcept override;
  bool cancel_queued(CompletionList& queue, std::uint64_t context) noexcept override;
  void give_up_queued(CompletionList& queue) noexcept override;

 private:
  using LoggedRequest = recovery::LoggedRequest;

  /// Held by the one thread that may receive, probe, test or wait. A replay could not put two
  /// threads' calls in the same order, so a second thread fails the rank with `not_recoverable`.
  class ReceiveScope {
   public:
    explicit ReceiveScope(LoggedMessaging& owner) : holder_(owner.receiving_thread_) {
      const void* none = nullptr;
      if (!holder_.compare_exchange_strong(none, this_thread(), std::memory_order_acquire)) {
        owner.refuse_second_receiver();
      }
    }
    ReceiveScope(const ReceiveScope&) = delete;
    ReceiveScope& operator=(const ReceiveScope&) = delete;
    ~ReceiveScope() { holder_.store(nullptr, std::memory_order_release); }

   private:
    std::atomic<const void*>& holder_;
  };

  static recovery::LoggedGroup& group_of(Runner& group) noexcept {
    return static_cast<recovery::LoggedGroup&>(group);
  }
  static LoggedRequest& request_of(Completion& request) noexcept {
    return static_cast<LoggedRequest&>(request);
  }
  static bool is_unlimited(Deadline deadline) noexcept {
    return deadline.when() == Deadline().when();
  }

  /// Wraps `act` as a command. A failure of a log, the replay or the heap fails the incarnation,
  /// since the logs may no longer match what the program was told.
  template <class Act>
  auto command(Act act) {
    return [this, act, thread = this_thread()]() mutable {
      try {
        incarnation_.run_deferred();
        incarnation_.determinants().note_thread(thread);
        return act();
      } catch (const Error& failure) {
        if (failure.code() == Errc::log_failed || failure.code() == Errc::diverged ||
            failure.code() == Errc::out_of_memory) {
          incarnation_.fail(failure);
        }
        if (incarnation_.has_failed()) abandon_collectives();
        throw;
      }
    };
  }
  template <class Act>
  auto call(Act act) {
    return node_.executor.call(command(std::move(act)));
  }
  /// Waits until `is_over()`, which runs as a command.
  template <class IsOver>
  Errc await(IsOver is_over, Deadline deadline = {}) {
    return node_.executor.run(deadline,
                              command([&] { return is_over() ? success : Errc::would_block; }));
  }

  /// Runs a call whose outcome depends on timing. Returns `success` with its `result`, `timed_out`,
  /// or the error of `attempt`.
  ///
  /// `attempt(result)` gives `would_block` until it has an outcome, which is then logged. During a
  /// replay it is not called: `result` comes from the log, and the call waits until
  /// `is_ready(result)` says that the same has happened again.
  ///
  /// Meanwhile the asynchronous collectives take their steps.
  template <class Attempt, class IsReady>
  Errc decide(const recovery::CallSignature& signature, Deadline until, Status& result,
              Attempt attempt, IsReady is_ready) {
    using Kind = recovery::DeterminantLog::Recorded::Kind;
    recovery::DeterminantLog& log = incarnation_.determinants();
    const ReceiveScope scope(*this);
    recovery::DeterminantLog::Recorded recorded;
    await([&] {
      note_stepping_thread();
      if (!replay_collective_steps()) return false;
      recorded = log.replay(signature);
      return true;
    });
    if (recorded.kind == Kind::miss) return Errc::timed_out;
    result = recorded.result;
    if (recorded.kind == Kind::hit) return await([&] { return is_ready(result); });
    const auto step = [&] {
      take_collective_steps();
      result = {0, 0, 0};
      const Errc outcome = attempt(result);
      if (outcome == success) log.record_hit(signature, result);
      if (outcome == Errc::timed_out) log.record_miss();
      return outcome;
    };
    return node_.executor.run(until, command(step), [&log] { log.record_miss(); });
  }

  /// For a request that a wait is certain to get. Throws `diverged` if it never will.
  bool is_finished(Completion* request, WaitMonitor& monitor) {
    if (request == nullptr || !incarnation_.is_pending(*request)) return true;
    monitor.check_request(*request);
    return false;
  }

  // In logged_collectives.cpp.

  [[nodiscard]] bool has_background_collectives() const noexcept {
    return stepping_thread_ != nullptr;
  }
  Errc run_beside_others(Runner& group, const std::function<Errc(Runner&)>& start);
  // The rest need the engine.
  void run_in_background(Runner& group);
  /// Takes the steps that come next in the log. False if one of them is not ready yet.
  bool replay_collective_steps();
  /// Takes and logs the steps that are ready.
  void take_collective_steps();
  void note_stepping_thread() noexcept;
  /// Whether collectives are unfinished, and all the program's other threads are in joins. That is
  /// slow to find out, so a wait asks only at intervals: `next_check` is its timer, or empty to
  /// start one.
  bool is_alone_with_collectives(std::optional<Time>& next_check) const noexcept;
  void abandon_collectives();

  [[noreturn]] void refuse_second_receiver();
  LoggedRequest& post_receive(Runner& group, const Status& pattern, MutableBytes buffer,
                              base::HeapBytes staging = {},
                              std::optional<LoggedRequest::Destination> destination = {});
  Errc find_message(recovery::LoggedGroup& group, const Status& pattern, Deadline deadline,
                    Status& found);
  /// Whether all are done by `until`. `Requests` holds `Request`s or completions.
  template <class Requests>
  bool await_all(const Requests& requests, Deadline until);
  bool await_one(Completion& request, Deadline until);
  /// Waits for `sends` with no deadline, in a thread that is not the stepping one. False means that
  /// it has to take the collectives' steps after all, and has not finished the wait.
  template <class Requests>
  bool await_sends_without_steps(const Requests& sends);
  /// Releases a receive that has not matched, or a send that is not done. Returns whether it did.
  bool try_cancel(Completion& request);
  /// Likewise, but otherwise waits until the request is done.
  bool cancel_or_finish(Completion& request);
  /// For a wait on several requests that has timed out.
  [[noreturn]] void cancel_or_finish_all(std::span<Request> requests);

  RecoveryManager manager_;
  recovery::Incarnation& incarnation_ = manager_.incarnation();
  std::atomic<const void*> receiving_thread_ = nullptr;
  /// While any asynchronous collective is unfinished, the thread that last started one or was in
  /// `decide`. Its waits for sends take their steps too.
  std::atomic<const void*> stepping_thread_ = nullptr;
};

}  // namespace oriel::dataplane
