// Waiting for a collective among a window's ranks, and its errors.
#pragma once

#include "api/state.hpp"
#include "rma/sync/window_collective.hpp"

namespace oriel::detail {

using collective::Call;

/// Fails the window's fences and collectives on all ranks. Needs the engine.
inline void revoke(WindowState& window, Errc cause = Errc::group_broken,
                   Rank culprit = any_source) {
  window.sync->group().revoke(cause, culprit);
  window.node->runtime.engine().transmit();
}

inline Errc await_collective(WindowState& window, rma::WindowCollective call, Deadline deadline) {
  const auto step = [&window, &call, deadline, wait = WaitMonitor(*window.node, deadline),
                     is_first = true]() mutable {
    dataplane::Runtime& runtime = window.node->runtime;
    collective::Group& group = window.sync->group();
    dataplane::DirectWait direct(window.node->executor, deadline);
    const Errc outcome = call.step(group, runtime.endpoint().origin_side, window.view,
                                   std::exchange(is_first, false) ? &direct : nullptr);
    outcome == Errc::would_block ? wait.check_collective(group) : runtime.engine().transmit();
    return outcome;
  };
  return window.node->executor.run(deadline, step, [&window] { revoke(window); });
}

inline Error collective_error(WindowState& window, Errc cause, std::string_view call) {
  return window.node->executor.call([&] {
    collective::Group& group = window.sync->group();
    Error failure = collective_error(*window.node, group, cause, call);
    group.note_mismatch_known();
    return failure;
  });
}

}  // namespace oriel::detail
