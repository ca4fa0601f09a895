// A window's collectives. One that fails here raises the alarm, so that no other rank waits for it.
#pragma once

#include <span>
#include <vector>

#include "api/state.hpp"

namespace oriel::detail {

using collective::Call;

/// Needs the engine.
inline void revoke(WindowState& window, Errc cause = Errc::group_broken,
                   Rank culprit = any_source) {
  window.signals->group().revoke(cause, culprit);
  window.node->runtime.engine().transmit();
}

/// Calls `start(group)` until it has started a collective, and sees that through.
template <class Start>
Errc together(WindowState& window, Deadline deadline, Start start) {
  const auto step = [&window, start, wait = WaitMonitor(*window.node, deadline),
                     started = false]() mutable {
    collective::Group& group = window.signals->group();
    Errc outcome = started ? success : group.failure();
    if (!started && outcome == success) outcome = start(group);
    started = outcome == success;
    if (started) outcome = group.advance();
    if (outcome == Errc::would_block) {
      wait.check_collective(group);
      return outcome;
    }
    if (outcome != success) group.revoke();
    window.node->runtime.engine().transmit();
    return outcome;
  };
  return window.node->executor.run(deadline, step, [&window] { revoke(window); });
}

inline Error error_together(WindowState& window, Errc cause, std::string_view call) {
  return window.node->executor.call([&] {
    collective::Group& group = window.signals->group();
    Error failure = collective_error(*window.node, group, cause, call);
    group.note_mismatch_known();
    return failure;
  });
}

[[noreturn]] inline void fail_together(WindowState& window, Errc cause, std::string_view call) {
  fail_collective(*window.node, window.signals->group(), cause, call);
}

inline Errc try_barrier(WindowState& window, Call::Kind kind, Deadline deadline) {
  return together(window, deadline,
                  [kind](collective::Group& group) { return group.start_barrier(kind); });
}

/// Whether one of this rank's epochs is finishing in the background. A collective would pass it.
inline bool is_finishing(const WindowState& window) noexcept {
  return window.node->runtime.endpoint().origin_side.is_finishing(&window.view);
}

/// Each rank's `mine`, once this rank's epochs have finished.
template <class Record>
std::vector<Record> exchange(WindowState& window, const Record& mine, Call::Kind kind,
                             const char* call, Deadline deadline) {
  std::vector<Record> all(window.group.size());
  const Errc outcome = together(window, deadline, [&](collective::Group& group) {
    if (is_finishing(window)) return Errc::would_block;
    return group.start_allgather(std::as_bytes(std::span(&mine, 1)),
                                 std::as_writable_bytes(std::span(all)), kind);
  });
  if (outcome != success) fail_together(window, outcome, call);
  return all;
}

}  // namespace oriel::detail
