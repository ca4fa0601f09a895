// The `pinned` progress mode: a thread on its own core owns the engine, and runs the commands.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <oriel/types.hpp>
#include <thread>

#include "dataplane/bootstrap/cores.hpp"
#include "dataplane/engine/runtime.hpp"
#include "dataplane/progress/command.hpp"

namespace oriel::dataplane {

class CommandSlots;
class PinnedLoop;

/// See `Executor` for the calls. Closures and results that fit `InlineStorage` travel by value.
/// Others stay on the caller's stack, which costs more cache misses between the cores.
class PinnedExecutor {
 public:
  /// Takes one of `config.cores`. Throws `bad_option` if the thread cannot be pinned to it.
  PinnedExecutor(Runtime& runtime, const Config& config);
  ~PinnedExecutor();

  template <class Act>
  [[gnu::noinline]] auto call(Act act) {
    using Result = std::decay_t<decltype(act())>;
    if constexpr (!InlineStorage::fits<Act>) {
      return call(std::ref(act));
    } else if constexpr (std::is_void_v<Result>) {
      const auto step = [](InlineStorage& closure, InlineStorage&, bool) {
        closure.as<Act>()();
        return success;
      };
      submit(pack(std::move(act), {}, step), nullptr);
    } else if constexpr (InlineStorage::fits<Result>) {
      const auto step = [](InlineStorage& closure, InlineStorage& result, bool) {
        result.put(closure.as<Act>()());
        return success;
      };
      InlineStorage answer;
      submit(pack(std::move(act), {}, step), &answer);
      return Result(std::move(answer.as<Result>()));
    } else {
      std::optional<Result> result;
      call([&] { result.emplace(act()); });
      return Result(std::move(*result));  // NOLINT(bugprone-unchecked-optional-access)
    }
  }

  template <class Step, class Expire>
  [[gnu::noinline]] Errc run(Deadline deadline, Step step, Expire expire) {
    using Both = Waiting<Step, Expire>;
    if constexpr (InlineStorage::fits<Both>) {
      return submit(pack(Both{std::move(step), std::move(expire)}, deadline, &Both::resume),
                    nullptr, true);
    } else if constexpr (InlineStorage::fits<Waiting<Step, std::reference_wrapper<Expire>>>) {
      return run(deadline, std::move(step), std::ref(expire));
    } else {
      return run(deadline, std::ref(step), std::ref(expire));
    }
  }

  bool poll();

 private:
  template <class Step, class Expire>
  struct Waiting {
    static Errc resume(InlineStorage& closure, InlineStorage& /*result*/, bool is_late) {
      auto& self = closure.as<Waiting>();
      const Errc outcome = self.step();
      if (outcome != Errc::would_block || !is_late) return outcome;
      self.expire();
      return Errc::timed_out;
    }

    Step step;
    [[no_unique_address]] Expire expire;
  };

  template <class Closure>
  static Command pack(Closure closure, Deadline deadline, Command::Step step) noexcept {
    Command command{step, deadline.when(), {}};
    command.closure.put(std::move(closure));
    return command;
  }

  /// Waits until the command has finished, and throws what it threw.
  Errc submit(const Command& command, InlineStorage* result, bool is_wait = false);
  void stop() noexcept;

  CoreLease lease_;
  bool spins_;
  std::function<void()> while_waiting_;
  std::unique_ptr<CommandSlots> slots_;
  std::unique_ptr<PinnedLoop> loop_;
  std::thread thread_;
};

}  // namespace oriel::dataplane
