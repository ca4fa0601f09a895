// What all kinds of epoch share: how they begin, fail and end.
#pragma once

#include <optional>

#include "api/state.hpp"

namespace oriel::detail {

using rma::Failure;

Error error_for(Failure failure, std::string_view call);
[[noreturn]] void refuse_promises(unsigned others, const char* call);
/// Throws `invalid_argument` for a promise that `call` does not take.
inline void check_promises(Promise given, Promise taken, const char* call) {
  const unsigned others = static_cast<unsigned>(given) & ~static_cast<unsigned>(taken);
  if (others != 0) refuse_promises(others, call);
}
inline void check_fence_promises(Promise given) {
  check_promises(given,
                 Promise::no_store | Promise::no_put | Promise::no_precede | Promise::no_succeed,
                 "fence");
}

constexpr bool has(Promise promises, Promise one) noexcept {
  return (static_cast<unsigned>(promises) & static_cast<unsigned>(one)) != 0;
}

inline EpochState& state_of(EpochName name) noexcept {
  return *static_cast<EpochState*>(name.state);
}
inline NodeState& node_of(EpochName name, const char* call) {
  if (name.state == nullptr) raise(Errc::no_epoch, call);
  return *state_of(name).node;
}

/// `not_attached` means that all is complete, but that a target has refused an operation. After any
/// other failure the epoch has returned its buffers.
Failure await_flush(EpochName name, Reach reach, Deadline deadline);
/// The same, until a message to the target cannot overtake the operations.
Failure await_order(EpochName name, Deadline deadline);

/// Waits while the epoch's target has yet to post, and may still do so. Fails only by `timed_out`.
Errc await_post(EpochName name, Deadline deadline);

/// How an epoch is being ended.
struct Ending {
  std::optional<Deadline> deadline;  ///< Without one, nothing is waited for.
  bool keeps_failure = false;        ///< For the window's next call to throw.
  Errc reported = success;           ///< What a call on the epoch has failed with already.
};

// Each ends an epoch of its kind, whatever it returns.
std::optional<Error> end_locked(EpochName name, Ending ending);
std::optional<Error> end_fenced(EpochName name, Ending ending);
std::optional<Error> end_started(EpochName name, Ending ending);

// The rest need the engine.

/// `exceptions` is `std::uncaught_exceptions()` in the calling thread, which may not be this one.
EpochName begin_epoch(WindowState& window, EpochState::Kind kind, rma::LockKind lock,
                      int exceptions);
/// The last step of any epoch, exposures included. The window may be gone afterwards.
inline void leave_window(WindowState& window) {
  if (--window.open_epochs == 0 && window.is_freed) window.node->windows.sweep();
}
/// Leaves a destructor's failure for the window's next call to throw.
void keep_failure(WindowState& window, const Error& failure, const Ending& ending);
/// The last step of an epoch that has been unlocked.
void retire(EpochState& state, const std::optional<Error>& failure = {}, const Ending& ending = {});
/// Unlocks and retires an epoch, and waits for nothing.
void abandon(EpochState& state, const std::optional<Error>& failure = {},
             const Ending& ending = {});

/// After a call has failed with `outcome`: records that, and returns the buffers borrowed for the
/// named target. An argument error changes nothing. This also applies to an epoch that another
/// thread is unlocking, since that may still be using the buffers.
void return_buffers_after(EpochName name, Errc outcome) noexcept;

}  // namespace oriel::detail
