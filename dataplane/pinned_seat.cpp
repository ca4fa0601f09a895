#include "dataplane/pinned_seat.hpp"

#include <fmt/core.h>
#include <pthread.h>
#include <sched.h>

#include "dataplane/pinned_loop.hpp"
#include "pools/thread.hpp"

namespace oriel::dataplane {
namespace {

using namespace std::chrono_literals;

// About a microsecond's worth.
bool spin_for_reply(const Lane& lane) noexcept {
  for (unsigned looks = 0; looks < 2048; ++looks) {
    if (lane.has_reply()) return true;
  }
  return false;
}

// The engine always rings, so a sleeper loses only the time that it takes to wake.
void await_reply(Lane& lane, bool may_spin) noexcept {
  constexpr Duration sleep_after = 200us;
  if (may_spin && spin_for_reply(lane)) return;
  const Time start = Clock::now();
  for (Time now = start; now - start < sleep_after;) {
    const Pacing::Stage stage = lane.pacing.stage(now - start, now);
    if (stage == Pacing::Stage::spin && may_spin) {
      if (spin_for_reply(lane)) return;
      now = Clock::now();
      continue;
    }
    if (!lane.pacing.may_yield(now)) break;
    std::this_thread::yield();
    const Time before = std::exchange(now, Clock::now());
    lane.pacing.note_yield(before, now);
    if (lane.has_reply()) return;
  }
  while (!lane.has_reply()) {
    const std::uint32_t ticket = lane.finished.arm();
    if (!lane.has_reply()) lane.finished.sleep(ticket, 1h);
  }
}

}  // namespace

PinnedSeat::PinnedSeat(Member& member, const std::vector<int>& cores,
                       std::function<void()> while_waiting)
    : lease_(cores, member.host_place().index, member.host_place().count),
      doorbell_(member.doorbell()),
      while_waiting_(std::move(while_waiting)),
      lanes_(std::make_unique<Lanes>()),
      loop_(std::make_unique<PinnedLoop>(member, *lanes_)) {
  thread_ = pools::start_thread(
      [loop = loop_.get()] {
        ask_for_short_slices();
        loop->run();
      },
      "oriel-engine");
  if (!pin(thread_.native_handle(), lease_.core())) {
    stop();
    throw Error(
        Errc::bad_option,
        fmt::format("core {} is no longer available; list another in the progress", lease_.core()));
  }
}

PinnedSeat::~PinnedSeat() { stop(); }

void PinnedSeat::stop() noexcept {
  loop_->stop();
  thread_.join();
}

bool PinnedSeat::poll() {
  return call([loop = loop_.get()] { return loop->poll_for_caller(); });
}

Errc PinnedSeat::submit(const Command& command, Parcel* result, bool is_wait) {
  Lane& lane = lanes_->take();
  if (lanes_->push(lane, command)) doorbell_.ring_surely();
  while (is_wait && while_waiting_ && !spin_for_reply(lane)) {
    while_waiting_();
    std::this_thread::yield();
  }
  await_reply(lane, ::sched_getcpu() != lease_.core());

  Reply& reply = lane.reply;
  if (reply.failure) [[unlikely]] {
    const std::exception_ptr failure = std::exchange(reply.failure, nullptr);
    Lanes::give_back(lane);
    std::rethrow_exception(failure);
  }
  const Errc outcome = reply.outcome;
  if (result != nullptr) *result = reply.result;
  Lanes::give_back(lane);
  return outcome;
}

}  // namespace oriel::dataplane
