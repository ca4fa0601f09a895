// Logged messaging: collectives.
//
// A collective's messages are numbered among the program's own, so a replay must send them at the
// same points. A blocking call alone has only one order. An asynchronous one takes its first step
// when it is called, and each later step within `decide`, as a determinant of its own. Every such
// call ends with another determinant, so a replay knows which steps belong to it.
#include <algorithm>

#include "base/own_threads.hpp"
#include "dataplane/recovery/logged_messaging.hpp"

namespace oriel::dataplane {
namespace {

recovery::CallSignature step_of(const collective::CollectiveRunner& runner) noexcept {
  return {.call = recovery::Call::collective_step,
          .context = static_cast<const recovery::LoggedGroup&>(runner).context()};
}

}  // namespace

// The deadline is ignored, since a replay could not stop every rank at the same step.
Errc LoggedMessaging::run_collective(Runner& group, Deadline /*deadline*/,
                                     const std::function<Errc(Runner&)>& start) {
  if (has_background_collectives()) return run_beside_others(group, start);
  const ReceiveScope scope(*this);
  bool has_started = false;
  WaitMonitor monitor(node_, {});
  const auto step = [&] {
    Errc outcome = std::exchange(has_started, true) ? success : start(group);
    if (outcome == success) outcome = group.advance();
    if (outcome == Errc::would_block) monitor.check_collective(group);
    return outcome;
  };
  return node_.executor.run({}, command(step));
}

Errc LoggedMessaging::run_beside_others(Runner& group, const std::function<Errc(Runner&)>& start) {
  {
    const ReceiveScope scope(*this);
    const Errc outcome = call([&] {
      const Errc started = start(group);
      if (started == success) run_in_background(group);
      return started;
    });
    if (outcome != success) return outcome;
  }
  await_one(group.blocking_operation(), {});
  return call([&] { return group.advance(); });
}

base::Completion& LoggedMessaging::start_collective(Runner& group,
                                                    const collective::Arguments& arguments) {
  const ReceiveScope scope(*this);
  return *call([&] {
    collective::Operation& operation = incarnation_.enqueue(group_of(group), arguments);
    try {
      run_in_background(group);
    } catch (...) {
      operation.give_up();
      throw;
    }
    return &operation;
  });
}

void LoggedMessaging::run_in_background(Runner& group) {
  if (!group.background_hook.is_linked()) {
    node_.background_runners.push_back(group);
    group.take_step();
  }
  note_stepping_thread();
}

bool LoggedMessaging::replay_collective_steps() {
  recovery::DeterminantLog& log = incarnation_.determinants();
  while (const auto signature = log.next_if(recovery::Call::collective_step)) {
    const auto runner = std::ranges::find(node_.background_runners, *signature, step_of);
    if (runner == node_.background_runners.end()) log.diverge("a wait without that collective");
    if (!runner->is_ready()) return false;
    log.record_call(*signature);
    runner->take_step();
    note_stepping_thread();
  }
  return true;
}

void LoggedMessaging::take_collective_steps() {
  for (auto next = node_.background_runners.begin(); next != node_.background_runners.end();) {
    for (Runner& runner = *next++; runner.is_ready();) {
      incarnation_.determinants().record_hit(step_of(runner), {0, 0, 0});
      runner.take_step();
      note_stepping_thread();
    }
  }
}

void LoggedMessaging::note_stepping_thread() noexcept {
  stepping_thread_ = node_.background_runners.empty() ? nullptr : receiving_thread_.load();
}

bool LoggedMessaging::is_alone_with_collectives(std::optional<Time>& next_check) const noexcept {
  constexpr std::chrono::milliseconds interval(10);
  if (node_.background_runners.empty()) return false;
  const Time now = node_.runtime.engine().now();
  if (next_check && now < *next_check) return false;
  const bool is_due = std::exchange(next_check, now + interval).has_value();
  return is_due && base::are_all_threads_blocked(1);
}

void LoggedMessaging::abandon_collectives() {
  while (!node_.background_runners.empty()) node_.background_runners.front().abandon();
  note_stepping_thread();
}

}  // namespace oriel::dataplane
