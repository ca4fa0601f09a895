// Which thread runs an engine, and how the program's threads give it commands.
#pragma once

#include <memory>
#include <oriel/types.hpp>

#include "dataplane/bootstrap/config.hpp"
#include "dataplane/engine/runtime.hpp"
#include "dataplane/progress/caller_executor.hpp"
#include "dataplane/progress/pinned_executor.hpp"

namespace oriel::dataplane {

/// A command is a callable that has the engine to itself while it runs. It may be moved before it
/// first runs, and run on another thread, so it uses nothing thread-local and calls nothing
/// of the executor's but `await_frame`. What it throws comes out of the executor's call.
class Executor {
 public:
  Executor(Runtime& runtime, const Config& config) : caller_(runtime, config) {
    if (!config.cores.empty()) pinned_ = std::make_unique<PinnedExecutor>(runtime, config);
  }

  /// Joins the standby or pinned thread. Later commands run in the calling thread.
  void stop() noexcept {
    pinned_.reset();
    caller_.stop_standby();
  }

  /// Runs `act` once, and returns its result.
  template <class Act>
  auto call(Act act) {
    BiasedLock::Flag* flag = try_lock_biased();
    if (flag == nullptr && pinned_) return pinned_->call(std::move(act));
    const CallerExecutor::EngineLock lock(caller_, flag);
    return act();
  }

  /// Runs `step` until it gives something other than `would_block`, and returns that. In between,
  /// the engine transmits and polls, and other commands run. At the deadline, though not before
  /// the second step, `expire` runs straight after a step and the result is `timed_out`.
  template <class Step, class Expire>
  Errc run(Deadline deadline, Step step, Expire expire) {
    BiasedLock::Flag* flag = try_lock_biased();
    if (flag == nullptr && pinned_)
      return pinned_->run(deadline, std::move(step), std::move(expire));
    CallerExecutor::EngineLock lock(caller_, flag);
    const Errc outcome = step();
    if (outcome != Errc::would_block) return outcome;
    return lock.keep_waiting(deadline, std::move(step), std::move(expire));
  }
  template <class Step>
  Errc run(Deadline deadline, Step step) {
    return run(deadline, std::move(step), [] {});
  }

  /// For a command: spins for a few microseconds at most, until a
  /// neighbour's frame is all that the engine has to do. Only the lock's bias owner does.
  [[gnu::always_inline]] bool await_frame(const transport::ShmConnection& from,
                                          Deadline deadline) noexcept {
    return caller_.await_frame(from, deadline);
  }

  /// Has the engine poll once. Returns whether any frame moved, which for a pinned engine means
  /// since the last such call.
  bool poll() { return pinned_ ? pinned_->poll() : CallerExecutor::EngineLock(caller_).poll(); }

  /// The same, for a caller that is at work in mapped memory, and so should seldom pay for a system
  /// call.
  void poll_in_passing() {
    if (pinned_) {
      pinned_->poll();
    } else {
      CallerExecutor::EngineLock(caller_).poll_in_passing();
    }
  }

  /// Polls, and returns the count that the command `take` gives of a queue's completions. After a
  /// count of 0 the program may sleep on `queue`, and so from then on a frame may make it readable.
  template <class Take>
  std::size_t poll_queue(QueueDescriptor& queue, Take take) {
    if (!pinned_) return CallerExecutor::EngineLock(caller_).poll_queue(queue, take);
    pinned_->poll();
    return pinned_->call(take);
  }
  /// For a command that is about to destroy a queue.
  void take_wires_back() noexcept { caller_.take_wires_back(); }
  /// For a command that is about to close the wires, which a sleeper would hold open.
  void interrupt_watcher() noexcept { caller_.interrupt_watcher(); }

  /// Whether the engine polls while the program calls nothing.
  [[nodiscard]] bool has_async_progress() const noexcept {
    return pinned_ || caller_.has_standby();
  }

  /// Runs `attempt` and returns its result if this thread owns the lock's bias. Otherwise returns
  /// false.
  template <class Attempt>
  [[gnu::always_inline]] bool call_if_cheap(Attempt attempt) {
    BiasedLock::Flag* flag = try_lock_biased();
    if (flag == nullptr) return false;
    const CallerExecutor::EngineLock lock(caller_, flag);
    return attempt();
  }

 private:
  [[gnu::always_inline]] BiasedLock::Flag* try_lock_biased() noexcept {
    return caller_.lock().try_lock_biased();
  }

  CallerExecutor caller_;  // unused with a pinned engine, so its lock is never biased
  std::unique_ptr<PinnedExecutor> pinned_;
};

/// How one call waits for a frame that it can take straight from a ring.
class DirectWait final : public match::FrameWaiter {
 public:
  DirectWait(Executor& executor, Deadline deadline) noexcept
      : executor_(executor), deadline_(deadline) {}

  [[gnu::flatten]] bool await_frame(const transport::ShmConnection& from) noexcept override {
    return executor_.await_frame(from, deadline_);
  }

 private:
  Executor& executor_;
  Deadline deadline_;
};

}  // namespace oriel::dataplane
