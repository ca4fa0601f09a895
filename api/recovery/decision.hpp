// How a call under recovery runs its commands, and has its outcome recorded or dictated.
#pragma once

#include "api/recovery/logged.hpp"

namespace oriel::detail::logged {

inline recovery::LoggedRequest& operation_in(void* state) noexcept {
  return static_cast<recovery::LoggedRequest&>(*static_cast<base::Completion*>(state));
}

/// Makes `act(session)` a command. A failure of a log, the replay or the heap ends the session,
/// since the logs may no longer say what the program was told.
template <class Act>
auto command(NodeState& node, Act act) {
  return [act, thread = dataplane::this_thread(), &session = node.warden->session()]() mutable {
    try {
      session.attend();
      session.journal().note_thread(thread);
      return act(session);
    } catch (const Error& error) {
      if (error.code() == Errc::log_failed || error.code() == Errc::diverged ||
          error.code() == Errc::out_of_memory) {
        session.fail(error);
      }
      throw;
    }
  };
}

/// A thread's turn to receive. A replay could not bring two threads' calls into the same order.
class Turn {
 public:
  explicit Turn(NodeState& node) : is_taken_(node.warden->is_receiving) {
    if (is_taken_.exchange(true, std::memory_order_acquire)) refuse(node);
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { is_taken_.store(false, std::memory_order_release); }

 private:
  [[noreturn]] static void refuse(NodeState& node);

  std::atomic<bool>& is_taken_;
};

/// Gives `success` with the `answer`, `timed_out`, or the error of `look`.
///
/// `look(session, answer)` gives `would_block` until it has one. On replay it is not called, and
/// `is_ready(session, answer)` says when the recorded answer has come true.
template <class Look, class IsReady>
Errc decide(NodeState& node, const recovery::CallSignature& question, Deadline until,
            Status& answer, Look look, IsReady is_ready) {
  using recovery::Incarnation;
  using Kind = recovery::DeterminantLog::Ruling::Kind;
  const Turn turn(node);
  const auto ruling = node.executor.call(
      command(node, [&](Incarnation& session) { return session.journal().ask(question); }));
  if (ruling.kind == Kind::miss) return Errc::timed_out;
  answer = ruling.answer;
  if (ruling.kind == Kind::hit) {
    return node.executor.run({}, command(node, [&](Incarnation& session) {
                               return is_ready(session, answer) ? success : Errc::would_block;
                             }));
  }
  const auto step = [&](Incarnation& session) {
    answer = {0, 0, 0};
    const Errc outcome = look(session, answer);
    if (outcome == success) session.journal().record_hit(question, answer);
    if (outcome == Errc::timed_out) session.journal().record_miss();
    return outcome;
  };
  return node.executor.run(until, command(node, step),
                           [&node] { node.warden->session().journal().record_miss(); });
}

/// For the calls that throw nothing. Here `timed_out` means that there was nothing yet.
template <class Attempt>
std::error_code without_throwing(Attempt attempt) noexcept {
  try {
    const Errc outcome = attempt();
    return code_of(outcome == Errc::timed_out ? Errc::would_block : outcome);
  } catch (const Error& error) {
    return error.code();
  }
}

}  // namespace oriel::detail::logged
