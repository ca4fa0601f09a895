// The loop of a pinned engine's thread: it steps commands, polls, and backs off when idle.
#pragma once

#include <atomic>
#include <cstdint>

#include "dataplane/engine/runtime.hpp"
#include "dataplane/progress/command_slots.hpp"
#include "dataplane/progress/wire_sleep.hpp"

namespace oriel::dataplane {

class alignas(cache_line) PinnedLoop {
 public:
  PinnedLoop(Runtime& runtime, CommandSlots& slots, bool spins)
      : engine_(runtime.engine()), slots_(slots), backoff_(spins) {}

  /// Returns after `stop`.
  void run();
  /// For any thread, once no command is left.
  void stop() noexcept;
  /// For a caller whose slot was not being watched.
  void wake() noexcept { sleep_.interrupt_if_invited(); }

  /// For a command. Returns whether any frame has moved since the last call.
  bool poll_for_caller();

 private:
  enum class Commands { fresh, parked };

  bool step_each(Commands which);
  void step(CommandSlot& slot);
  void step_burst();
  void poll();
  void back_off();
  [[nodiscard]] Time first_deadline();

  Engine& engine_;
  CommandSlots& slots_;
  std::atomic<bool> stopping_ = false;

  Time now_ = Clock::now();
  Time last_busy_ = now_;
  Time poll_due_;
  Time sweep_due_;
  std::size_t parked_ = 0;
  bool busy_ = false;   // in this round, a command started or finished or a frame moved
  bool moved_ = false;  // since `poll_for_caller`
  Backoff backoff_;
  bool is_armed_ = false;
  WireSleep sleep_;
};

}  // namespace oriel::dataplane
