// What the calls on an epoch do when they fail.
#pragma once

#include "api/state.hpp"

namespace oriel::detail {

struct Failure {
  Errc cause = success;
  Rank rank = every_rank;
};

inline Error error_for(Failure failure, std::string_view call) {
  if (failure.rank == every_rank) return error(failure.cause, call);
  return error(failure.cause, fmt::format("{} on rank {}", call, failure.rank));
}

inline NodeState& node_of(EpochName name, const char* call) {
  if (name.state == nullptr) raise(Errc::no_epoch, call);
  return *name.state->node;
}

/// Needs a turn.
inline bool is_open(EpochName name) noexcept { return name.state->serial == name.serial; }

/// Gives back the buffers borrowed for the named target, unless `outcome` changed nothing. That
/// includes an epoch that another thread is unlocking, and which may still be using them.
inline void let_go_after(EpochName name, Errc outcome) noexcept {
  if (outcome == success || outcome == Errc::would_block || outcome == Errc::invalid_rank ||
      outcome == Errc::out_of_range || outcome == Errc::unsupported_reduction) {
    return;
  }
  if (!is_open(name) && name.state->unlocking_serial != name.serial) return;
  name.state->timed_out |= outcome == Errc::timed_out;
  for (rma::Access* access : name.state->epoch.touched()) {
    if (name.rank == every_rank || name.rank == access->target()) access->let_go();
  }
}

}  // namespace oriel::detail
