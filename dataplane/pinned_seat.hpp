// The `pinned` seat: a thread on a core of its own has the engine, and runs the program's commands.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <oriel/types.hpp>
#include <thread>

#include "dataplane/command.hpp"
#include "dataplane/cores.hpp"
#include "dataplane/member.hpp"

namespace oriel::dataplane {

class Lanes;
class PinnedLoop;

/// The calls are `Seat`'s. Closures and results that fit a `Parcel` travel by value. Others stay on
/// the caller's stack, which costs more trips between the cores' caches.
class PinnedSeat {
 public:
  /// Takes one of `cores`. Throws `bad_option` if the thread cannot be pinned to it.
  PinnedSeat(Member& member, const std::vector<int>& cores,
             std::function<void()> while_waiting = {});
  PinnedSeat(const PinnedSeat&) = delete;
  PinnedSeat& operator=(const PinnedSeat&) = delete;
  ~PinnedSeat();

  template <class Act>
  [[gnu::noinline]] auto call(Act act) {
    using Result = std::decay_t<decltype(act())>;
    if constexpr (!Parcel::fits<Act>) {
      return call(std::ref(act));
    } else if constexpr (std::is_void_v<Result>) {
      submit(pack(std::move(act), {},
                  [](Parcel& closure, Parcel&, bool) {
                    closure.as<Act>()();
                    return success;
                  }),
             nullptr);
    } else if constexpr (Parcel::fits<Result>) {
      Parcel answer;
      submit(pack(std::move(act), {},
                  [](Parcel& closure, Parcel& result, bool) {
                    result.put(closure.as<Act>()());
                    return success;
                  }),
             &answer);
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
    if constexpr (Parcel::fits<Both>) {
      return submit(pack(Both{std::move(step), std::move(expire)}, deadline, &Both::resume),
                    nullptr, true);
    } else if constexpr (Parcel::fits<Waiting<Step, std::reference_wrapper<Expire>>>) {
      return run(deadline, std::move(step), std::ref(expire));
    } else {
      return run(deadline, std::ref(step), std::ref(expire));
    }
  }

  bool poll();

 private:
  template <class Step, class Expire>
  struct Waiting {
    static Errc resume(Parcel& closure, Parcel& /*result*/, bool is_late) {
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
  Errc submit(const Command& command, Parcel* result, bool is_wait = false);
  void stop() noexcept;

  CoreLease lease_;
  pools::Doorbell& doorbell_;
  std::function<void()> while_waiting_;
  std::unique_ptr<Lanes> lanes_;
  std::unique_ptr<PinnedLoop> loop_;
  std::thread thread_;
};

}  // namespace oriel::dataplane
