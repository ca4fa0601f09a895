// The engine: endpoints over one transport.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "base/heap.hpp"
#include "dataplane/engine/endpoint.hpp"
#include "transport/transport.hpp"

namespace oriel::dataplane {

/// One thread uses it at a time. It starts no thread, and neither blocks nor reads a clock except
/// to revoke a buffer from a device or a dataplane. So an `Executor` decides who polls it, and a
/// test can run many on a virtual clock.
class Engine {
 public:
  /// The pool, the counters and the endpoints' drivers must outlive the engine.
  Engine(pools::FragmentPool& pool, Counters& counters) noexcept : transport_(pool, counters) {}

  Endpoint& add_endpoint(const EndpointConfig& config) {
    return *endpoints_.emplace_back(std::make_unique<Endpoint>(transport_, config));
  }

  /// Handles one receive burst, fires timers and transmits. Returns whether anything happened.
  bool poll(Time now) noexcept try {
    if (is_out_of_memory_) [[unlikely]]
      fail_endpoints();
    const bool moved = transport_.poll(now);
    bool worked = false;
    for (const std::unique_ptr<Endpoint>& endpoint : endpoints_) {
      worked |= endpoint->target_side.poll(now);
      worked |= endpoint->groups.run_scheduled();
      if (endpoint->origin_side.is_busy()) [[unlikely]] {
        worked |= endpoint->origin_side.poll(now);
        transmit();
      }
    }
    if (worked) transmit();
    return moved || worked;
  } catch (const std::exception&) {
    return abandon_poll();
  }
  /// Polls until anything happens, `1 + spins` times at most.
  [[gnu::always_inline]] bool spin(Time now, unsigned spins) noexcept try {
    constexpr unsigned ring_checks_per_poll = 8;
    if (spins != 0 && waits_only_for_shm(now)) {
      if (transport_.spin_on_shm(spins * ring_checks_per_poll)) return true;
      spins = 0;
    }
    bool moved = poll(now);
    for (; !moved && spins > 0; --spins) moved = poll(now);
    return moved;
  } catch (const std::exception&) {
    return abandon_poll();
  }
  /// Whether the next thing for a poll to do is a frame of that neighbour's. It changes nothing.
  /// See `ShmPoller::await_frame`.
  [[nodiscard, gnu::always_inline]] bool await_frame(const transport::ShmConnection& from, Time now,
                                                     int looks) const noexcept {
    return waits_only_for_shm(now) && transport_.await_frame(from, looks);
  }
  enum class Activity { none, keepalives, work };
  /// `poll` for an idle thread. Keepalives are no sign that more is to come, so it stays idle after
  /// them. But it must `arm` again.
  Activity poll_while_idle(Time now) noexcept {
    const Counters& counters = transport_.counters();
    const auto other_frames = [&] {
      return counters.frames_received + counters.frames_sent - transport_.keepalives();
    };
    const std::uint64_t keepalives = transport_.keepalives();
    const std::uint64_t others = other_frames();
    if (!poll(now)) return Activity::none;
    return transport_.keepalives() != keepalives && other_frames() == others ? Activity::keepalives
                                                                             : Activity::work;
  }
  /// The time of the latest poll.
  [[nodiscard]] Time now() const noexcept { return transport_.now(); }

  /// Sends what commands have written, without waiting for the next poll.
  void transmit() noexcept try { transport_.transmit(); } catch (const std::exception&) {
    abandon_poll();
  }

  /// See `Transport::set_program_computing`.
  void set_program_computing(bool computes) noexcept { transport_.set_program_computing(computes); }
  /// See `Transport::note_local_work`.
  void note_local_work() noexcept { transport_.note_local_work(); }

  /// Before a sleep: makes the next frame announce itself. Poll once more afterwards.
  void arm() noexcept try { transport_.arm(); } catch (const std::exception&) {
    abandon_poll();
  }
  /// Says what must end the sleep, if that poll found nothing.
  void add_wakeups(transport::Wakeups& wakeups) const {
    transport_.add_wakeups(wakeups);
    wakeups.needs_polling |= has_work_above_transport();
  }
  /// Whether only a frame or a check of liveness could give a poll anything to do.
  [[nodiscard]] bool is_idle() const noexcept {
    return transport_.is_idle() && !has_work_above_transport();
  }
  [[nodiscard]] std::uint64_t frames_received() const noexcept {
    return transport_.counters().frames_received;
  }

  /// Records that an allocation has failed, which may be in the middle of any change. From the next
  /// poll on, every connection and every wait fails with `out_of_memory`, permanently.
  void note_out_of_memory() noexcept { is_out_of_memory_ = true; }
  /// For a command that keeps memory and needs no connection, and so could use up the reserve.
  void throw_if_out_of_memory() const {
    if (is_out_of_memory_) base::throw_heap_full();
  }

 private:
  [[gnu::cold]] void fail_endpoints();
  [[gnu::cold]] bool abandon_poll() noexcept;
  void fail_connections() noexcept;

  [[nodiscard]] bool has_work_above_transport() const noexcept {
    return is_out_of_memory_ != has_failed_endpoints_ ||
           std::ranges::any_of(endpoints_, [](const std::unique_ptr<Endpoint>& endpoint) {
             return endpoint->target_side.watches_locks() || endpoint->origin_side.is_busy() ||
                    !endpoint->store.scheduled_contexts.empty();
           });
  }
  [[nodiscard]] bool waits_only_for_shm(Time now) const noexcept {
    for (const std::unique_ptr<Endpoint>& endpoint : endpoints_) {
      if (endpoint->target_side.watches_locks() || !endpoint->store.scheduled_contexts.empty())
        return false;
    }
    return transport_.waits_only_for_shm(now);
  }

  transport::Transport transport_;
  std::vector<std::unique_ptr<Endpoint>> endpoints_;
  bool is_out_of_memory_ = false;
  bool has_failed_endpoints_ = false;
};

}  // namespace oriel::dataplane
