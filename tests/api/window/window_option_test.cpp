// A window's options: reading them back, changing them, and what each does.
#include <algorithm>
#include <array>
#include <atomic>
#include <optional>
#include <thread>

#include "../harness.hpp"

namespace oriel::test {
namespace {

class WindowSettings : public WindowJob {};
FOR_EVERY_FLAVOUR(WindowSettings);

/// Each rank holds its own lock, so that operations on the next wait where the test can count them.
class SettingsBehindALock : public WindowJob {
 protected:
  void SetUp() override { REQUIRE_RANKS(2); }

  void while_held(Window<Word>& window, const std::function<void(Epoch<Word>&)>& action) {
    std::optional<Epoch<Word>> held;
    in_threads(1, [&](int) { held.emplace(window.lock(me, Lock::exclusive)); });
    world.barrier();
    auto epoch = window.lock(next, Lock::shared);
    action(epoch);
    world.barrier();
    held.reset();
    epoch.unlock();
    world.barrier();
  }
};
FOR_FLAVOURS(SettingsBehindALock, Flavour::allocate, Flavour::create, Flavour::dynamic);

TEST_P(WindowSettings, AreReadBackAsDefaultedGivenAndChanged) {
  auto window = make_window(1, {.accumulate_ordering = false, .coalescing_size = 100});
  window.set_options({.coalescing_size = me, .receive_buffers = 5});
  const WindowOptions options = window.options();
  EXPECT_EQ(options.no_locks, false);
  EXPECT_EQ(options.accumulate_ordering, false);
  EXPECT_EQ(options.word_atomics, false);
  EXPECT_EQ(options.coalescing_size, me);
  EXPECT_EQ(options.receive_buffers, 5);
  EXPECT_EQ(options.displacement_unit, sizeof(Word));
}

TEST_P(WindowSettings, ThatAreWrongOnOneRankFailOnAllAndChangeNothing) {
  const auto on_last = [&](const WindowOptions& options) {
    return me == ranks - 1 ? options : WindowOptions{};
  };
  EXPECT_ERROR(bad_option, make_window(1, on_last({.displacement_unit = 0})));
  EXPECT_ERROR_NAMING(bad_option, "receive_buffers", make_window(1, {.receive_buffers = 1025}));
  auto window = make_window(1);
  EXPECT_ERROR(bad_option, window.set_options(on_last({.coalescing_size = 65'537})));
  EXPECT_ERROR_NAMING(bad_option, "word_atomics", window.set_options({.word_atomics = true}));
  if (ranks > 1) {
    EXPECT_ERROR_NAMING(bad_option, "no_locks", window.set_options(on_last({.no_locks = true})));
  }
  auto epoch = window.lock(next, Lock::shared);
  EXPECT_ERROR(epoch_open, window.set_options({.no_locks = true}));
  EXPECT_EQ(window.options().no_locks, false);
  EXPECT_EQ(window.options().coalescing_size, 1440);
}

TEST_P(WindowSettings, KeepEpochsOutWhileTheyAreBeingSet) {
  REQUIRE_RANKS(2);
  auto window = make_window(1);
  const auto is_refused = [](const std::function<void()>& call) {
    return static_cast<bool>(fails_with(Errc::epoch_open, "", call));
  };
  // Rank 0's call cannot end until the others make theirs, and cannot begin inside an epoch.
  std::jthread locker([&] {
    if (me != 0) return;
    while (!is_refused([&] { window.lock(me, Lock::shared).flush(); })) std::this_thread::yield();
    for (Rank rank = 1; rank < ranks; ++rank) notify(world, rank);
  });
  if (me != 0) wait_for(world, 0);
  while (is_refused([&] { window.set_options({.no_locks = true}); })) std::this_thread::yield();
  EXPECT_ERROR(locks_disabled, window.lock(me, Lock::shared));
}

TEST_P(WindowSettings, NoLocksRefusesLocksUntilItIsTakenBack) {
  auto window = make_window(1, {.no_locks = true});
  EXPECT_ERROR_NAMING(locks_disabled, "no_locks", window.lock(next, Lock::shared));
  EXPECT_ERROR(locks_disabled, window.lock_all());
  window.fence()[next].put(0, 7);
  window.set_options({.no_locks = false});
  EXPECT_EQ(window.lock(next, Lock::exclusive).get(0), 7U);
}

TEST_P(WindowSettings, WordAtomicsAreAtomicAgainstArraysAndTheOwnersOwn) {
  constexpr Word rounds = 300;
  const std::array<Word, 3> ones{1, 1, 1};
  auto window = make_window(ones.size(), {.word_atomics = true});
  auto epoch = window.lock(0, Lock::shared);
  for (Word round = 0; round < rounds; ++round) {
    if (me == 0 && window.path(0) == Path::hardware) {
      epoch.fetch_add(1, 1);  // a CPU's atomics and a device's do not mix
    } else if (me == 0) {
      std::atomic_ref(window.local()[1]).fetch_add(1);
    }
    epoch.accumulate(0, ones, Reduction::sum);
    if (round % 10 == 0) epoch.fetch_add(1, 10);
  }
  epoch.flush();
  world.barrier();
  EXPECT_EQ(epoch.compare_swap(1, 0, 1), rounds * (2 * ranks + 1));
  EXPECT_EQ(epoch.get(2), rounds * ranks);
}

TEST_P(SettingsBehindALock, ReceiveBuffersSayHowMuchMayWaitForIt) {
  const std::vector<Word> ones(eager_limit / sizeof(Word), 1);
  auto window = make_window(ones.size());
  Word total = 0;
  for (const std::size_t buffers : {1, 6}) {
    window.set_options({.receive_buffers = buffers});
    while_held(window, [&](Epoch<Word>& epoch) {
      for (std::size_t i = 0; i < buffers; ++i) epoch.accumulate(0, ones, Reduction::sum);
      EXPECT_EQ(epoch.try_accumulate(0, ones, Reduction::sum), Errc::would_block);
    });
    total += buffers;
    EXPECT_EQ(window.local().back(), total);
  }
}

}  // namespace
}  // namespace oriel::test
