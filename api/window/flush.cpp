// Waiting until an epoch's operations are complete.
#include "rma/sync/flush.hpp"

#include "api/window/epochs.hpp"

namespace oriel::detail {
namespace {

/// A kind of `rma::Flush`. `Executor::run` repeats `step`, and transmits and polls in between.
template <class Flush>
class FlushCommand {
 public:
  FlushCommand(EpochName name, Reach reach) noexcept
      : name_(name), flush_(name.rank, reach, dataplane::this_thread()) {}

  [[nodiscard]] Rank rank() const noexcept { return flush_.rank(); }

  [[gnu::always_inline]] Errc step() {
    const Errc outcome = is_current(name_) ? flush_.step(state_of(name_)) : Errc::no_epoch;
    if (outcome == Errc::would_block) {
      has_waited_ = true;
    } else if (outcome == success || outcome == Errc::not_attached) {
      note_completion();
    } else {
      return_buffers_after(name_, outcome);
    }
    return outcome;
  }

  /// Afterwards, in the caller's thread. A flush of a mapped part is a memory fence, and polls once
  /// so that a program which spins on flushes still serves the other ranks.
  void finish_mapped() const {
    if (!is_mapped_) return;
    if (flush_.reach() == Reach::remote) __sync_synchronize();
    if (!has_waited_) state_of(name_).node->executor.poll_in_passing();
  }

 private:
  // After a full flush, an earlier timeout is no reason for the destructor not to wait.
  void note_completion() noexcept {
    EpochState& state = state_of(name_);
    constexpr bool is_of_all = std::is_same_v<Flush, rma::FlushAll>;
    // If any part is mapped, this rank's own is.
    const Rank sample = is_of_all ? state.owner->group.rank() : rank();
    is_mapped_ = state.contains(sample) && state.window().parts[sample].mapped != nullptr;
    if (flush_.reach() == Reach::remote && (is_of_all || state.touched() == 1)) {
      state.timed_out.store(false, std::memory_order_relaxed);
    }
  }

  EpochName name_;
  Flush flush_;
  bool has_waited_ = false;
  bool is_mapped_ = false;
};

template <class Flush>
Failure await(EpochName name, Reach reach, Deadline deadline) {
  FlushCommand<Flush> flush(name, reach);
  dataplane::Executor& executor = node_of(name, "flush").executor;
  const Errc outcome = executor.run(
      deadline, [&flush]() __attribute__((always_inline)) { return flush.step(); },
      [name] { return_buffers_after(name, Errc::timed_out); });
  flush.finish_mapped();
  return {outcome, flush.rank()};
}

template <class Flush>
Errc attempt(EpochName name) noexcept {
  FlushCommand<Flush> flush(name, Reach::remote);
  const Errc outcome = try_twice(state_of(name).node->executor, [&flush] { return flush.step(); });
  flush.finish_mapped();
  return outcome;
}

}  // namespace

Failure await_flush(EpochName name, Reach reach, Deadline deadline) {
  return name.rank == every_rank ? await<rma::FlushAll>(name, reach, deadline)
                                 : await<rma::FlushOne>(name, reach, deadline);
}

Failure await_order(EpochName name, Deadline deadline) {
  return is_all_mapped(name) ? Failure{} : await<rma::OrderOne>(name, Reach::remote, deadline);
}

void flush_in_engine(EpochName name, Reach reach, Deadline deadline) {
  const Failure failure = await_flush(name, reach, deadline);
  if (failure.cause != success) throw error_for(failure, "flush");
}

std::error_code try_flush(EpochName name) noexcept {
  if (name.state == nullptr) return Errc::no_epoch;
  return code_of(name.rank == every_rank ? attempt<rma::FlushAll>(name)
                                         : attempt<rma::FlushOne>(name));
}

}  // namespace oriel::detail
