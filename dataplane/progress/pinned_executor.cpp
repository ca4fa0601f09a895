#include "dataplane/progress/pinned_executor.hpp"

#include <pthread.h>
#include <sched.h>

#include "base/thread.hpp"
#include "dataplane/bootstrap/option.hpp"
#include "dataplane/progress/pinned_loop.hpp"

namespace oriel::dataplane {
namespace {

using namespace std::chrono_literals;

// About a microsecond's worth.
bool spin_for_reply(const CommandSlot& slot) noexcept {
  for (unsigned checks = 0; checks < 2048; ++checks) {
    if (slot.has_reply()) return true;
  }
  return false;
}

// The engine always rings, so a sleeper loses only the time that it takes to wake.
void await_reply(CommandSlot& slot, bool may_spin) noexcept {
  constexpr Duration sleep_after = 200us;
  if (may_spin && spin_for_reply(slot)) return;
  const Time start = Clock::now();
  for (Time now = start; now - start < sleep_after;) {
    const Backoff::Stage stage = slot.backoff.stage(now - start, now);
    if (stage == Backoff::Stage::spin && may_spin) {
      if (spin_for_reply(slot)) return;
      now = Clock::now();
      continue;
    }
    if (!slot.backoff.may_yield(now)) break;
    slot.backoff.yield(now);
    if (slot.has_reply()) return;
  }
  while (!slot.has_reply()) {
    const std::uint32_t ticket = slot.finished.arm();
    if (!slot.has_reply()) slot.finished.sleep(ticket, 1h);
  }
}

}  // namespace

PinnedExecutor::PinnedExecutor(Runtime& runtime, const Config& config)
    : lease_(config.cores, runtime.host_place().index, runtime.host_place().count),
      spins_(config.spins),
      while_waiting_(config.while_waiting),
      slots_(std::make_unique<CommandSlots>()),
      loop_(std::make_unique<PinnedLoop>(runtime, *slots_, config.spins)) {
  thread_ = base::start_thread(
      [loop = loop_.get()] {
        ask_for_short_slices();
        loop->run();
      },
      "oriel-engine");
  if (!pin(thread_.native_handle(), lease_.core())) {
    stop();
    throw bad_option("core {} is no longer available; list another in the progress", lease_.core());
  }
}

PinnedExecutor::~PinnedExecutor() { stop(); }

void PinnedExecutor::stop() noexcept {
  loop_->stop();
  thread_.join();
}

bool PinnedExecutor::poll() {
  return call([loop = loop_.get()] { return loop->poll_for_caller(); });
}

Errc PinnedExecutor::submit(const Command& command, InlineStorage* result, bool is_wait) {
  CommandSlot& slot = slots_->take();
  if (slots_->push(slot, command)) loop_->wake();
  while (is_wait && while_waiting_ && !spin_for_reply(slot)) {
    while_waiting_();
    std::this_thread::yield();
  }
  const bool may_spin = ::sched_getcpu() != lease_.core();
  while (spins_ && may_spin && !spin_for_reply(slot)) {
  }
  await_reply(slot, may_spin);

  Reply& reply = slot.reply;
  if (reply.failure) [[unlikely]] {
    const std::exception_ptr failure = std::exchange(reply.failure, nullptr);
    CommandSlots::release(slot);
    std::rethrow_exception(failure);
  }
  const Errc outcome = reply.outcome;
  if (result != nullptr) *result = reply.result;
  CommandSlots::release(slot);
  return outcome;
}

}  // namespace oriel::dataplane
