// Joining and leaving a job. Each test makes its own node, and runs in a job of its own.
#include <linux/capability.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <set>
#include <thread>

#include "harness.hpp"

namespace oriel::test {
namespace {

/// A path that the launcher removes with the job.
std::string job_path(const std::string& name) {
  const char* directory = std::getenv("ORIEL_JOB_DIR");
  if (directory == nullptr) throw std::runtime_error("run this test under `oriel run`");
  return std::string(directory) + "/test-" + name;
}

/// Writes a key file for this rank alone.
std::string own_key_file(std::size_t length) {
  std::string path = job_path("key-" + std::to_string(launched_rank()));
  std::ofstream(path) << std::string(length, static_cast<char>('a' + launched_rank()));
  return path;
}

/// Trades a number with the other of two ranks without Oriel, and so also waits for it.
Word trade_outside_oriel(const std::string& subject, Word mine) {
  Word theirs = 0;
  for (const Rank writer : {0, 1}) {
    const std::string pipe = job_path(subject + std::to_string(writer));
    mkfifo(pipe.c_str(), 0600);  // whichever rank comes first makes it
    if (writer == launched_rank()) {
      EXPECT_TRUE(std::ofstream(pipe) << mine << '\n');
    } else {
      EXPECT_TRUE(std::ifstream(pipe) >> theirs);
    }
  }
  return theirs;
}

/// Uses messages, a collective and a window, with every rank.
void exercise(Group& world) {
  const Rank next = (world.rank() + 1) % world.size();
  send_word(world, next, 1, 7);
  EXPECT_EQ(receive_word(world, any_source, 1), 7U);
  auto window = Window<Word>::allocate(world, 1);
  {
    auto all = window.lock_all();
    for (Rank rank = 0; rank < world.size(); ++rank) all[rank].accumulate(0, 1, Reduction::sum);
  }
  world.barrier();
  EXPECT_EQ(window.local()[0], static_cast<Word>(world.size()));
}

/// Runs `action`, which ends by throwing `Unwind`.
void unwind_from(const std::function<void()>& action) { EXPECT_THROW(action(), Unwind); }

TEST(Library, VersionIsTheProjects) { EXPECT_STREQ(version(), ORIEL_TEST_VERSION); }

TEST(Library, EveryErrorHasAMessageOfItsOwn) {
  std::set<std::string> messages{"", error_category().message(0), error_category().message(999)};
  for (int number = 1; number <= static_cast<int>(Errc::link_failed); ++number) {
    const std::error_code code = static_cast<Errc>(number);
    EXPECT_EQ(code.category(), error_category());
    EXPECT_TRUE(messages.insert(code.message()).second) << number << ": " << code.message();
  }
  EXPECT_STREQ(error_category().name(), "oriel");
}

TEST(Joining, BadOptionsAreNamedAndAGoodNodeCanFollow) {
  EXPECT_ERROR_NAMING(bad_option, "pigeon", Node({.wire = "pigeon"}));
  EXPECT_ERROR_NAMING(bad_option, "memif", Node({.wire = "pigeon"}));
  EXPECT_ERROR_NAMING(bad_option, "af_xdp", Node({.wire = "af_xdp:"}));
  EXPECT_ERROR_NAMING(bad_option, "colour", Node({.wire = "memif,colour=red"}));
  EXPECT_ERROR_NAMING(wire_unavailable, "oriel-absent", Node({.wire = "af_packet:oriel-absent"}));
  EXPECT_ERROR_NAMING(wire_unavailable, "oriel-absent", Node({.wire = "af_xdp:oriel-absent"}));
  EXPECT_ERROR_NAMING(bad_option, "telepathy", Node({.progress = "telepathy"}));
  EXPECT_ERROR_NAMING(bad_option, "standby", Node({.progress = "caller,standby=maybe"}));
  EXPECT_ERROR_NAMING(bad_option, "mangle", Node({.faults = "mangle=0.1"}));
  for (const char* faults : {"drop", "drop=", "drop=often", "drop=0.1x", "drop=-0.1", "drop=1.5"}) {
    EXPECT_ERROR_NAMING(bad_option, "drop", Node({.faults = faults})) << faults;
  }
  EXPECT_ERROR_NAMING(bad_option, "2", Node({.rank = 2, .size = 2}));
  EXPECT_ERROR_NAMING(bad_option, "-1", Node({.rank = -1, .size = 2}));
  EXPECT_ERROR(bad_option, Node({.rank = 0, .size = 0}));
  EXPECT_ERROR_NAMING(bad_option, "test-absent", Node({.key_file = job_path("absent")}));
  EXPECT_ERROR_NAMING(bad_option, "16", Node({.key_file = own_key_file(15)}));
  EXPECT_ERROR_NAMING(bad_option, "key", Node({.key_file = own_key_file(4097)}));
  EXPECT_ERROR_NAMING(bad_option, "test-absent", Node({.job_directory = job_path("absent")}));
  EXPECT_ERROR_NAMING(bad_option, "256", Node({.pool_frames = 255}));
  EXPECT_ERROR(bad_option, Node({.pool_frames = 1'048'577}));
  Node node;
  exercise(node.world());
}

TEST(Joining, OptionsOverrideTheEnvironmentWhichIsCheckedToo) {
  setenv("ORIEL_WIRE", "pigeon", 1);
  EXPECT_ERROR_NAMING(bad_option, "pigeon", Node());
  setenv("ORIEL_POOL_FRAMES", "plenty", 1);
  EXPECT_ERROR_NAMING(bad_option, "ORIEL_POOL_FRAMES", Node({.wire = "memif"}));
  Node node({.wire = "memif", .pool_frames = 256});
  exercise(node.world());
}

TEST(Joining, WithoutPrivilegeNamesTheCapability) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  ASSERT_EQ(syscall(SYS_capset, &header, none.data()), 0);
  EXPECT_ERROR_NAMING(permission_denied, "CAP_NET_RAW", Node());
}

TEST(Joining, ARankThatNeverComesIsUnreachable) {
  if (launched_rank() != 0) return;
  EXPECT_ERROR_NAMING(peer_unreachable, "rank 1", Node({.join_timeout = briefly}));
}

TEST(Joining, RanksWithDifferentKeysCannotReachEachOther) {
  trade_outside_oriel("started", 0);
  Node node({.key_file = own_key_file(32), .join_timeout = std::chrono::seconds(3)});
  EXPECT_ERROR_NAMING(peer_unreachable, "key", node.world().barrier());
  const Word dropped = node.counters().dropped_wrong_key;
  EXPECT_GT(dropped + trade_outside_oriel("dropped", dropped), 0U);
}

TEST(Joining, WindowDefaultsComeFromTheEnvironmentThenTheNodeThenTheWindow) {
  setenv("ORIEL_WINDOW", "no_locks=on,word_atomics=on,coalescing_size=64,receive_buffers=3", 1);
  Node node({.window = {.accumulate_ordering = false, .coalescing_size = 128}});
  auto plain = Window<Word>::allocate(node.world(), 1);
  EXPECT_EQ(plain.options().word_atomics, true);
  EXPECT_EQ(plain.options().accumulate_ordering, false);
  EXPECT_EQ(plain.options().coalescing_size, 128);
  EXPECT_EQ(plain.options().receive_buffers, 3);
  EXPECT_ERROR(locks_disabled, plain.lock_all());
  auto lockable = Window<Word>::allocate(node.world(), 1, {.no_locks = false});
  EXPECT_EQ(lockable.lock(0, Lock::shared).get(0), 0U);
}

TEST(Joining, OneNodeCanFollowAnother) {
  for (int turn = 0; turn < 3; ++turn) {
    Node node;
    exercise(node.world());
  }
}

TEST(Joining, EveryRankReachesEveryOtherAndLeaves) {
  Node node;
  exercise(node.world());
}

TEST(GoodGuest, PrintsNothing) {
  ::testing::internal::CaptureStdout();
  ::testing::internal::CaptureStderr();
  // Failures are kept for later, because a report made now would be captured too.
  const auto refused =
      fails_with(Errc::bad_option, "", [] { Node({.wire = "pigeon", .progress = "caller"}); });
  std::string failure;
  try {
    Node node;
    Window<Word>::allocate(node.world(), 1).lock(0, Lock::shared).fetch_add(0, 1);
  } catch (const Error& error) {
    failure = error.what();
  }
  const std::string errors = ::testing::internal::GetCapturedStderr();
  EXPECT_EQ(::testing::internal::GetCapturedStdout() + errors, "");
  EXPECT_TRUE(refused);
  EXPECT_EQ(failure, "");
}

TEST(GoodGuest, LeavesSignalsAndAffinityAlone) {
  // The launcher pins each rank to one core, on which being pinned again would not show.
  cpu_set_t cores;
  std::memset(&cores, 0xff, sizeof cores);
  ASSERT_EQ(sched_setaffinity(0, sizeof cores, &cores), 0);
  const auto observe = [&] {
    std::vector<std::pair<void (*)(int), int>> handlers_and_mask;
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
    for (int number = 1; number < NSIG; ++number) {
      struct sigaction action {};
      sigaction(number, nullptr, &action);
      handlers_and_mask.emplace_back(action.sa_handler, sigismember(&blocked, number));
    }
    sched_getaffinity(0, sizeof cores, &cores);
    return std::pair(handlers_and_mask, CPU_COUNT(&cores));
  };
  const auto before = observe();
  {
    Node node;
    exercise(node.world());
    EXPECT_EQ(observe(), before);
  }
  EXPECT_EQ(observe(), before);
}

TEST(WithoutStandby, NoThreadIsStartedForIt) {
  const auto threads_with = [](const char* progress) {
    Node node({.progress = progress});
    exercise(node.world());
    return proc_figure("/proc/self/status", "Threads:");
  };
  const std::size_t without = threads_with("caller,standby=off");
  EXPECT_LT(without, threads_with("caller"));
}

TEST(WithoutStandby, TheCoalescingSizeSaysHowManyFramesSmallPutsTake) {
  constexpr Word puts = 400;
  Node node({.progress = "caller,standby=off"});
  std::array<Word, 1> memory{};
  auto window = Window<Word>::create(node.world(), memory);
  const auto frames_under = [&](std::size_t size) {
    window.set_options({.coalescing_size = size});
    auto epoch = window.lock(1 - node.world().rank(), Lock::shared);
    const Word before = node.counters().frames_sent;
    for (Word word = 0; word < puts && node.world().rank() == 0; ++word) epoch.put(0, word);
    epoch.unlock();
    return node.counters().frames_sent - before;
  };
  const std::array frames{frames_under(0), frames_under(100), frames_under(1440)};
  if (node.world().rank() != 0) return;
  EXPECT_GE(frames[0], puts);
  EXPECT_GT(frames[1], puts * sizeof(Word) / 100);
  EXPECT_LT(frames[1], puts / 2);
  EXPECT_LT(frames[2], frames[1] / 3);
}

// Each round ends its frame where the last one did, and goes on at the place where that stopped.
TEST(WithoutStandby, AdjoiningPutsTravelAsOneAndEachLandsInItsPlace) {
  constexpr Word puts = 4000;
  Node node({.progress = "caller,standby=off"});
  std::vector<Word> memory(2 * puts);
  auto window = Window<Word>::create(node.world(), memory);
  const auto frames_with = [&](Word stride, Word flush_every) {
    auto epoch = window.lock(1, Lock::shared);
    const Counters before = node.counters();
    for (Word i = 0; i < puts; ++i) {
      epoch.put(i * stride, i + stride * flush_every);
      if ((i + 1) % flush_every == 0) epoch.flush();
    }
    const Counters after = node.counters();
    std::vector<Word> seen(memory.size());
    epoch.get(0, seen);
    for (Word i = 0; i < puts; ++i) EXPECT_EQ(seen[i * stride], i + stride * flush_every) << i;
    return after.frames_sent - before.frames_sent - (after.frames_resent - before.frames_resent);
  };
  if (node.world().rank() == 0) {
    frames_with(1, 1);
    frames_with(1, 3);
    EXPECT_LT(frames_with(1, puts), frames_with(2, puts) * 3 / 4);
  }
  node.world().barrier();
}

// No engine runs between the two calls, so the large one cannot be over when the small one starts.
TEST(WithoutStandby, OnlyWithoutOrderingDoesASmallAtomicPassALargeOne) {
  Node node({.progress = "caller,standby=off"});
  const std::vector<Word> ones(mebibyte, 1);
  for (const bool is_ordered : {true, false}) {
    std::vector<Word> memory(ones.size());
    auto window = Window<Word>::create(node.world(), memory, {.accumulate_ordering = is_ordered});
    if (node.world().rank() != 0) continue;
    auto epoch = window.lock(1, Lock::exclusive);
    epoch.accumulate_async(0, ones, Reduction::sum);
    EXPECT_EQ(epoch.fetch_add(ones.size() - 1, 1), is_ordered ? 1U : 0U);
    epoch.flush();
    EXPECT_EQ(epoch.get(ones.size() - 1), 2U);
  }
}

TEST(WithoutStandby, PollingAndTheTryFormsAloneMakeProgress) {
  constexpr Word rounds = 50;
  Node node({.progress = "caller,standby=off"});
  Group& world = node.world();
  std::array<Word, 1> memory{};
  auto window = Window<Word>::create(world, memory);
  if (world.rank() == 0) {
    auto epoch = window.lock(1, Lock::exclusive);
    for (Word round = 1; round <= rounds; ++round) {
      ASSERT_EQ(retry([&] { return epoch.try_put(0, std::span(&round, 1)); }), no_error);
      ASSERT_EQ(retry([&] { return epoch.try_flush(); }), no_error);
    }
    Message message;
    EXPECT_EQ(retry([&] { return world.try_matched_probe(1, 1, message); }), no_error);
    EXPECT_TRUE(describes(message.status(), 1, 1, sizeof(Word)));
  } else {
    bool moved = false;
    for (; window.local()[0] != rounds; std::this_thread::yield()) moved |= node.poll();
    EXPECT_TRUE(moved);
    EXPECT_EQ(retry([&] { return world.try_send(0, 1, window.local()); }), no_error);
  }
}

TEST(Leaving, ARankThatLeavesFirstStillDeliversWhatItGaveUp) {
  Node node;
  Group& world = node.world();
  const Bytes data = pattern(lent_size, 1);
  if (world.rank() == 1) {
    (void)world.send_async(0, 1, data);
    return;
  }
  Bytes inbox(data.size());
  world.receive(1, 1, inbox);
  EXPECT_TRUE(same(inbox, data));
}

TEST(Leaving, ByAnExceptionDeliversWhatWasSentAndThenGivesPeerLost) {
  std::array<Word, 1> memory{};  // a mapped part would outlive its owner
  if (launched_rank() == 1) {
    return unwind_from([&] {
      Node node;
      const auto window = Window<Word>::create(node.world(), memory);
      wait_for(node.world(), 0);
      send_word(node.world(), 0, 1, 7);
      throw Unwind();
    });
  }
  Node node;
  Group& world = node.world();
  auto window = Window<Word>::create(world, memory);
  auto epoch = window.lock(1, Lock::exclusive);
  epoch.flush();
  Request posted = world.receive_async(1, 2, {});
  notify(world, 1);
  EXPECT_EQ(receive_word(world, 1, 1), 7U);
  EXPECT_ERROR_NAMING(peer_lost, "rank 1", posted.wait());
  EXPECT_ERROR(peer_lost, world.receive(1, 2, {}));
  EXPECT_ERROR(peer_lost, world.probe(1, 2));
  EXPECT_ERROR(peer_lost, world.send(1, 2, {}));
  EXPECT_EQ(world.try_send(1, 2, {}), Errc::peer_lost);
  EXPECT_ERROR(peer_lost, (epoch.put(0, 1), epoch.flush()));
  EXPECT_ERROR(peer_lost, world.barrier());
}

TEST(Leaving, AWindowByAnExceptionClosesItToOthersAndTheGroupGoesOn) {
  Node node;
  Group& world = node.world();
  if (world.rank() == 1) {
    unwind_from([&] {
      const auto window = Window<Word>::allocate(world, 1);
      wait_for(world, 0);
      throw Unwind();
    });
    notify(world, 0);
  } else {
    auto window = Window<Word>::allocate(world, 1);
    notify(world, 1);
    wait_for(world, 1);
    // An epoch's destructor cannot throw, so the window's next call does.
    const auto put_and_leave_scope = [&] { window.lock(1, Lock::exclusive).put(0, 1); };
    EXPECT_ERROR(window_freed, (put_and_leave_scope(), window.sync()));
    EXPECT_ERROR(window_freed, window.lock(1, Lock::shared).get(0));
    EXPECT_ERROR(group_broken, window.free());
  }
  EXPECT_EQ(world.allreduce(1, Reduction::sum), 2);
}

TEST(Leaving, NamesTheWindowsThatWereNotFreed) {
  std::vector<Window<Word>> left;
  ::testing::internal::CaptureStderr();
  {
    Node node;
    left.push_back(Window<Word>::allocate(node.world(), 3));
    Window<Word>::allocate(node.world(), 1).free();
    left.push_back(Window<Word>::create_dynamic(node.world()));
  }
  EXPECT_EQ(::testing::internal::GetCapturedStderr(),
            "oriel: rank " + std::to_string(launched_rank()) +
                " left the job with 2 windows not freed: number 1 (allocated, 24 bytes), "
                "number 3 (dynamic, 0 bytes)\n");
  EXPECT_ERROR(window_freed, left[0].lock(0, Lock::shared));
}

TEST(Leaving, ServesAWindowThatWasNotFreedUntilAllHaveLeft) {
  std::optional<Window<Word>> window;
  Node node;
  window = Window<Word>::allocate(node.world(), 1);
  if (node.world().rank() == 0) return;
  // This fails only once rank 0 is leaving.
  EXPECT_ERROR(group_broken, window->fence());
  auto epoch = window->lock(0, Lock::exclusive);
  epoch.put(0, 7);
  epoch.flush();
  EXPECT_EQ(epoch.get(0), 7U);

  // More notifications than any rank would hold unread.
  const std::array<Word, 1> word{};
  const auto flood = [&] {
    for (int count = 0; count < 1'000'000; ++count) epoch.put_notify(0, word, 1);
  };
  EXPECT_ERROR(peer_lost, flood());
}

TEST(OutOfStep, AMissedFenceOrExposureFailsThePartnerAndBreaksOnlyItsWindow) {
  Node node;
  Group& world = node.world();
  const std::array other{1 - world.rank()};
  auto fenced = Window<Word>::allocate(world, 1);
  auto posted = Window<Word>::allocate(world, 1);
  if (world.rank() == 0) {
    EXPECT_ERROR(timed_out, fenced.fence(Promise::none, briefly));
    EXPECT_ERROR(timed_out, posted.start(other).complete(briefly));
    notify(world, 1);
  } else {
    wait_for(world, 0);
    EXPECT_ERROR(group_broken, fenced.fence().fence());
    EXPECT_ERROR(group_broken, posted.post(other).wait());
  }
  EXPECT_EQ(world.allreduce(1, Reduction::sum), 2);
}

TEST(OutOfStep, ATimedOutCollectiveBreaksLaterOnesButNotMessages) {
  Node node;
  Group& world = node.world();
  if (world.rank() == 1) {
    EXPECT_EQ(receive_word(world, 0, 1), 7U);
    return;
  }
  std::array<Word, 2> words{};
  EXPECT_ERROR(timed_out, world.barrier(briefly));
  EXPECT_ERROR(group_broken, world.barrier());
  EXPECT_ERROR(group_broken, world.broadcast(0, words));
  EXPECT_ERROR(group_broken, world.allgather(std::span(words).first(1), words));
  EXPECT_ERROR(group_broken, world.allreduce(words, Reduction::sum));
  EXPECT_ERROR(group_broken, Window<Word>::allocate(world, 1));
  send_word(world, 1, 1, 7);
}

TEST(OutOfStep, EveryCollectiveKeepsItsDeadline) {
  std::array<Word, 2> words{};
  const std::vector<std::function<void(Group&)>> calls{
      [&](Group& world) { world.broadcast(1, words, briefly); },
      [&](Group& world) { world.allgather(std::span(words).first(1), words, briefly); },
      [&](Group& world) { world.allreduce(words, Reduction::sum, briefly); },
      [&](Group& world) { (void)Window<Word>::allocate(world, 1, {}, briefly); },
      [&](Group& world) { (void)Window<Word>::create(world, words, {}, briefly); }};
  for (const auto& call : calls) {
    Node node;
    if (node.world().rank() == 0) {
      EXPECT_ERROR(timed_out, call(node.world()));
      notify(node.world(), 1);
    } else {
      wait_for(node.world(), 0);  // leaving is a collective too, and would answer the call
    }
  }
}

TEST(OutOfStep, FreeingAWindowKeepsItsDeadline) {
  Node node;
  unwind_from([&world = node.world()] {
    auto window = Window<Word>::allocate(world, 1);
    if (world.rank() == 0) {
      EXPECT_ERROR(timed_out, window.free(briefly));
      notify(world, 1);
    } else {
      wait_for(world, 0);
    }
    throw Unwind();
  });
}

}  // namespace
}  // namespace oriel::test
