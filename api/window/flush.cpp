#include "api/window/flush.hpp"

namespace oriel::detail {
namespace {

/// One flush, as a command.
class Flush {
 public:
  Flush(EpochName name, Reach reach) noexcept : name_(name), reach_(reach), rank_(name.rank) {}

  Errc step() {
    const Errc outcome = !is_current(name_)         ? Errc::no_epoch
                         : name_.rank == every_rank ? advance_all()
                                                    : advance_one();
    if (outcome == Errc::would_block) {
      has_waited_ = true;
    } else if (outcome == success || outcome == Errc::not_attached) {
      note_completion();
    } else {
      let_go_after(name_, outcome);
    }
    return outcome;
  }

  /// The target that the last step stopped at.
  [[nodiscard]] Rank rank() const noexcept { return rank_; }

  /// The caller's share of a flush that has succeeded, outside the engine.
  void finish_mapped() const {
    if (!is_mapped_) return;
    if (reach_ == Reach::remote) __sync_synchronize();
    if (!has_waited_) state_of(name_).node->seat.poll();
  }

 private:
  Errc advance(rma::Access& access) {
    if (reach_ == Reach::local) return access.transferred();
    if (!ticket_) ticket_ = access.flush();
    return access.flushed(*ticket_);
  }

  Errc advance_one() {
    EpochState& state = state_of(name_);
    if (!state.contains(rank_)) return Errc::invalid_rank;
    if (reach_ == Reach::remote) {
      if (const Errc asked = state.touch(rank_, thread_); asked != success) return asked;
    }
    rma::Access* access = state.access_to(rank_);
    if (access == nullptr) return success;
    const Errc outcome = advance(*access);
    return outcome == success && access->take_refusal() ? Errc::not_attached : outcome;
  }

  // Other threads may touch more ranks meanwhile, so the list is read anew each time.
  Errc advance_all() {
    const std::span<rma::Access* const> accesses = state_of(name_).accesses();
    if (reach_ == Reach::remote && !has_waited_) {
      for (rma::Access* access : accesses) access->flush();
    }
    for (; next_ < accesses.size(); ++next_, ticket_.reset()) {
      rank_ = accesses[next_]->target();
      if (const Errc outcome = advance(*accesses[next_]); outcome != success) return outcome;
    }
    Errc outcome = success;
    for (rma::Access* access : accesses) {
      if (!access->take_refusal()) continue;
      rank_ = access->target();
      outcome = Errc::not_attached;
    }
    return outcome;
  }

  // Once all has been seen to complete, an earlier timeout is no reason not to wait at the end.
  void note_completion() noexcept {
    EpochState& state = state_of(name_);
    is_mapped_ =
        state.window().parts[name_.rank == every_rank ? state.owner->group.rank() : rank_].mapped !=
        nullptr;
    if (reach_ == Reach::remote && (name_.rank == every_rank || state.touched() == 1)) {
      state.timed_out.store(false, std::memory_order_relaxed);
    }
  }

  EpochName name_;
  Reach reach_;
  Rank rank_;
  const void* thread_ = dataplane::this_thread();
  std::size_t next_ = 0;
  std::optional<std::uint64_t> ticket_;
  bool has_waited_ = false;
  bool is_mapped_ = false;
};

}  // namespace

Failure await_flush(EpochName name, Reach reach, Deadline deadline) {
  Flush flush(name, reach);
  const Errc outcome = node_of(name, "flush")
                           .seat.run(
                               deadline, [&flush] { return flush.step(); },
                               [name] { let_go_after(name, Errc::timed_out); });
  flush.finish_mapped();
  return {outcome, flush.rank()};
}

void flush_slowly(EpochName name, Reach reach, Deadline deadline) {
  const Failure failure = await_flush(name, reach, deadline);
  if (failure.cause != success) throw error_for(failure, "flush");
}

std::error_code try_flush(EpochName name) noexcept {
  if (name.state == nullptr) return Errc::no_epoch;
  Flush flush(name, Reach::remote);
  const Errc outcome = try_twice(state_of(name).node->seat, [&flush] { return flush.step(); });
  flush.finish_mapped();
  return code_of(outcome);
}

}  // namespace oriel::detail
