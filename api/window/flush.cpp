#include "api/window/flush.hpp"

namespace oriel::detail {
namespace {

/// What the flushes of one target and of all have in common, as commands.
class Flush {
 public:
  Flush(EpochName name, Reach reach) noexcept : name_(name), reach_(reach), rank_(name.rank) {}

  /// The target that the last step stopped at.
  [[nodiscard]] Rank rank() const noexcept { return rank_; }

  /// The caller's share of a flush that has succeeded, outside the engine.
  void finish_mapped() const {
    if (!is_mapped_) return;
    if (reach_ == Reach::remote) __sync_synchronize();
    if (!has_waited_) state_of(name_).node->executor.poll();
  }

 protected:
  Errc advance(rma::OriginEpoch& epoch) {
    if (reach_ == Reach::local) return epoch.transferred();
    if (!ticket_) ticket_ = epoch.flush();
    return epoch.flushed(*ticket_);
  }

  Errc conclude(Errc outcome) noexcept {
    if (outcome == Errc::would_block) {
      has_waited_ = true;
    } else if (outcome == success || outcome == Errc::not_attached) {
      note_completion();
    } else {
      return_buffers_after(name_, outcome);
    }
    return outcome;
  }

  EpochName name_;
  Reach reach_;
  Rank rank_;
  std::optional<std::uint64_t> ticket_;
  bool has_waited_ = false;

 private:
  // Once all has been seen to complete, an earlier timeout is no reason not to wait at the end.
  void note_completion() noexcept {
    EpochState& state = state_of(name_);
    const bool is_of_all = name_.rank == every_rank;
    const Rank sample = is_of_all ? state.owner->group.rank() : rank_;
    is_mapped_ = state.contains(sample) && state.window().parts[sample].mapped != nullptr;
    if (reach_ == Reach::remote && (is_of_all || state.touched() == 1)) {
      state.timed_out.store(false, std::memory_order_relaxed);
    }
  }

  bool is_mapped_ = false;
};

class FlushOne : public Flush {
 public:
  using Flush::Flush;

  [[gnu::always_inline]] Errc step() {
    return conclude(is_current(name_) ? advance_target() : Errc::no_epoch);
  }

 private:
  [[gnu::always_inline]] Errc advance_target() {
    if (epoch_ == nullptr) {
      EpochState& state = state_of(name_);
      if (!state.contains(rank_)) return Errc::invalid_rank;
      if (reach_ == Reach::remote) {
        if (const Errc asked = state.touch(rank_, thread_); asked != success) return asked;
      }
      epoch_ = state.origin_epoch_at(rank_);
      if (epoch_ == nullptr) return success;
    }
    const Errc outcome = advance(*epoch_);
    return outcome == success && epoch_->take_refusal() ? Errc::not_attached : outcome;
  }

  const void* thread_ = dataplane::this_thread();
  rma::OriginEpoch* epoch_ = nullptr;
};

class FlushAll : public Flush {
 public:
  using Flush::Flush;

  Errc step() { return conclude(is_current(name_) ? advance_targets() : Errc::no_epoch); }

 private:
  // Other threads may touch more ranks meanwhile, so the list is read anew each time.
  Errc advance_targets() {
    const std::span<rma::OriginEpoch* const> epochs = state_of(name_).origin_epochs();
    if (reach_ == Reach::remote && !has_waited_) {
      for (rma::OriginEpoch* epoch : epochs) epoch->flush();
    }
    for (; next_ < epochs.size(); ++next_, ticket_.reset()) {
      rank_ = epochs[next_]->target();
      if (const Errc outcome = advance(*epochs[next_]); outcome != success) return outcome;
    }
    Errc outcome = success;
    for (rma::OriginEpoch* epoch : epochs) {
      if (!epoch->take_refusal()) continue;
      rank_ = epoch->target();
      outcome = Errc::not_attached;
    }
    return outcome;
  }

  std::size_t next_ = 0;
};

template <class Command>
Failure await(EpochName name, Reach reach, Deadline deadline) {
  Command flush(name, reach);
  dataplane::Executor& executor = node_of(name, "flush").executor;
  const Errc outcome = executor.run(
      deadline, [&flush]() __attribute__((always_inline)) { return flush.step(); },
      [name] { return_buffers_after(name, Errc::timed_out); });
  flush.finish_mapped();
  return {outcome, flush.rank()};
}

template <class Command>
Errc attempt(EpochName name) noexcept {
  Command flush(name, Reach::remote);
  const Errc outcome = try_twice(state_of(name).node->executor, [&flush] { return flush.step(); });
  flush.finish_mapped();
  return outcome;
}

}  // namespace

Failure await_flush(EpochName name, Reach reach, Deadline deadline) {
  return name.rank == every_rank ? await<FlushAll>(name, reach, deadline)
                                 : await<FlushOne>(name, reach, deadline);
}

void flush_slowly(EpochName name, Reach reach, Deadline deadline) {
  const Failure failure = await_flush(name, reach, deadline);
  if (failure.cause != success) throw error_for(failure, "flush");
}

std::error_code try_flush(EpochName name) noexcept {
  if (name.state == nullptr) return Errc::no_epoch;
  return code_of(name.rank == every_rank ? attempt<FlushAll>(name) : attempt<FlushOne>(name));
}

}  // namespace oriel::detail
