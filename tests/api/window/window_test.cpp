// Making and freeing windows, putting and getting, and refusing bad accesses.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "../harness.hpp"

namespace oriel::test {
namespace {

class AllocatedWindows : public Job {};
class Windows : public WindowJob {};
FOR_EVERY_FLAVOUR(Windows);
class SizedWindows : public WindowJob {};
FOR_FLAVOURS(SizedWindows, Flavour::allocate, Flavour::create, Flavour::shared);

// An operation may borrow its elements, so it takes no temporary.
static_assert(std::convertible_to<std::vector<Word>&, Elements<const Word>>);
static_assert(std::convertible_to<std::span<Word>, Elements<const Word>>);
static_assert(!std::convertible_to<std::vector<Word>, Elements<const Word>>);
static_assert(!std::constructible_from<Elements<const Word>, std::vector<Word>, const Layout&>);

constexpr std::size_t largest_index = std::numeric_limits<std::size_t>::max();

/// Calls `visit(offset, size)` for pieces of every boundary size, one byte apart, and returns the
/// length of them all.
std::size_t for_each_piece(const std::function<void(std::size_t, std::size_t)>& visit) {
  std::size_t offset = 1;
  for (const std::size_t size : boundary_sizes()) {
    visit(offset, size);
    offset += size + 1;
  }
  return offset;
}

/// Zeros, with the pieces of `source` in their places.
Bytes pieces_of(const Bytes& source) {
  Bytes pieces(source.size());
  for_each_piece([&](std::size_t offset, std::size_t size) {
    std::copy_n(source.data() + offset, size, pieces.data() + offset);
  });
  return pieces;
}

const std::size_t pieces_length = for_each_piece([](std::size_t, std::size_t) {});

TEST_F(AllocatedWindows, ArePageAlignedAndZeroEvenWhereMemoryIsReused) {
  for (const std::size_t count : {1, 1, 100'000, 100'000}) {
    const auto window = Window<std::uint8_t>::allocate(world, count);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(window.local().data()) % sysconf(_SC_PAGESIZE), 0U);
    EXPECT_TRUE(same(window.local(), Bytes(count)));
    scribble(window.local());
  }
}

TEST_F(AllocatedWindows, FailOnEveryRankIfOneHasNoMemoryAndTheGroupGoesOn) {
  // The second count's size in bytes wraps around to 8.
  for (const std::size_t count : {std::size_t{1} << 57, (std::size_t{1} << 61) + 1}) {
    EXPECT_ERROR_NAMING(out_of_memory, "memory",
                        Window<Word>::allocate(world, me == ranks - 1 ? count : 1));
  }
  auto window = Window<Word>::allocate(world, 1);
  window.lock(next, Lock::exclusive).put(0, 7);
  world.barrier();
  EXPECT_EQ(window.local()[0], 7U);
}

TEST_F(AllocatedWindows, UnlikeCreatedOnesOwnTheirMemory) {
  std::array<Word, 2> memory{5, 6};
  auto window = Window<Word>::create(world, memory);
  EXPECT_EQ(window.local().data(), memory.data());
  {
    auto epoch = window.lock(next, Lock::exclusive);
    epoch.put(1, epoch.get(0) + 2);
  }
  window = Window<Word>::allocate(world, 2);
  EXPECT_NE(window.local().data(), memory.data());
  EXPECT_EQ(memory, (std::array<Word, 2>{5, 7}));
}

TEST_F(AllocatedWindows, OfUnlikeKindsOrElementsFailOnEveryRankAndTheGroupGoesOn) {
  REQUIRE_RANKS(2);
  EXPECT_ERROR_NAMING(
      invalid_argument, "kind",
      (me == 0 ? Window<Word>::allocate(world, 1) : Window<Word>::create(world, {})));
  EXPECT_ERROR_NAMING(
      invalid_argument, "size",
      (me == 0 ? void(Window<Word>::allocate(world, 1)) : void(Window<char>::allocate(world, 8))));
}

TEST_F(AllocatedWindows, NameRanksOfTheirOwnGroupAndOutliveIt) {
  Group reversed = world.split(0, -me);
  auto window = Window<Word>::allocate(reversed, 1);
  reversed = Group();
  window.lock(ranks - 1 - next, Lock::exclusive).put(0, me + 1);
  world.barrier();
  EXPECT_EQ(window.local()[0], static_cast<Word>(previous + 1));
}

TEST_P(Windows, SayWhichPathTheyTake) {
  auto window = make_window(1);
  const char* variable = std::getenv("ORIEL_WIRE");
  const std::string_view wire = variable != nullptr ? variable : "shm";
  const char* progress = std::getenv("ORIEL_PROGRESS");
  const bool spans_hosts = world.split_by_host().size() < ranks;
  const bool is_offloaded =
      spans_hosts && progress != nullptr && std::string_view(progress).starts_with("dataplane");
  const bool maps = (wire.starts_with("shm") || wire == "auto") && !is_offloaded &&
                    (GetParam() == Flavour::allocate || GetParam() == Flavour::shared);
  const bool has_atomics = wire.starts_with("verbs") && !wire.ends_with("atomics=off");
  EXPECT_EQ(window.path(me), has_atomics ? Path::hardware : maps ? Path::mapped : Path::software);
  EXPECT_ERROR(invalid_rank, window.path(ranks));
}

TEST_P(Windows, TakeRegisteredMemoryLikeAnyOther) {
  Bytes data = pattern(rendezvous_size, 1);
  Registration registration = node.register_memory({});
  registration = node.register_memory(data);
  auto window = make_window<std::uint8_t>(data.size());
  window.lock(next, Lock::exclusive).put(0, data);
  world.barrier();
  EXPECT_TRUE(same(window.local(), data));
}

TEST_P(SizedWindows, SizesMayDifferByRankAndBeZero) {
  auto window = make_window(3 * me);
  EXPECT_EQ(window.local().size(), std::size_t{3} * me);
  auto all = window.lock_all();
  for (Rank rank = 0; rank < ranks; ++rank) {
    const std::size_t count = window.size(rank);
    EXPECT_EQ(count, std::size_t{3} * rank);
    EXPECT_ERROR(out_of_range, all[rank].get(count));
    if (count != 0) {
      EXPECT_EQ(all[rank].get(count - 1), 0U);
    }
  }
}

TEST_P(SizedWindows, IndicesCountTheTargetsOwnDisplacementUnit) {
  const auto unit_at = [](Rank rank) { return std::size_t{3} * rank + 2; };
  auto window = make_window<std::uint8_t>(10 * unit_at(me), {.displacement_unit = unit_at(me)});
  EXPECT_EQ(window.displacement_unit(next), unit_at(next));
  const Bytes data = pattern(2, 1);
  auto epoch = window.lock(next, Lock::exclusive);
  epoch.put(7, data);
  epoch.accumulate(9, 5, Reduction::sum);
  EXPECT_ERROR(out_of_range, epoch.put(10, 1));
  epoch.unlock();
  world.barrier();
  Bytes expected(window.local().size());
  std::ranges::copy(data, &expected[7 * unit_at(me)]);
  expected[9 * unit_at(me)] = 5;
  EXPECT_TRUE(same(window.local(), expected));
}

TEST_P(SizedWindows, RefuseTheCallsOfADynamicOne) {
  auto window = make_window(1);
  std::array<Word, 1> memory{};
  EXPECT_ERROR(wrong_flavour, window.attach(5, memory));
  EXPECT_ERROR(wrong_flavour, window.detach(0));
}

TEST_P(SizedWindows, EmptyOnEveryRankStillLockAndTakeEmptyAccesses) {
  auto window = make_window(0);
  EXPECT_TRUE(window.local().empty());
  auto epoch = window.lock(next, Lock::exclusive);
  epoch.put(0, std::span<const Word>());
  epoch.get(0, std::span<Word>());
  epoch.accumulate(0, std::span<const Word>(), Reduction::sum);
  EXPECT_ERROR(out_of_range, epoch.put(0, 1));
  epoch.flush();
  epoch.unlock();
}

TEST_P(Windows, PutsOfEverySizeLandExactlyAndAreDoneWithTheirBuffers) {
  auto window = make_window<std::uint8_t>(pieces_length);
  Bytes data = pattern(pieces_length, me);
  auto epoch = window.lock(next, Lock::exclusive);
  for_each_piece([&](std::size_t offset, std::size_t size) {
    const auto piece = std::span(data).subspan(offset, size);
    epoch.put(offset, piece);
    scribble(piece);
  });
  epoch.unlock();
  world.barrier();
  EXPECT_TRUE(same(window.local(), pieces_of(pattern(pieces_length, previous))));
}

TEST_P(Windows, AsyncPutsOfEverySizeFreeTheirBuffersAtALocalFlushAndLandByAFlush) {
  auto window = make_window<std::uint8_t>(pieces_length);
  Bytes data = pattern(pieces_length, me);
  auto epoch = window.lock(next, Lock::shared);
  for_each_piece([&](std::size_t offset, std::size_t size) {
    epoch.put_async(offset, std::span(data).subspan(offset, size));
  });
  epoch.flush_local();
  scribble(data);
  epoch.flush();
  world.barrier();
  EXPECT_TRUE(same(window.local(), pieces_of(pattern(pieces_length, previous))));
}

TEST_P(Windows, AsyncGetsOfEverySizeHaveTheirResultsAfterAnyCompletion) {
  auto window = make_window<std::uint8_t>(pieces_length);
  fill(window.local(), me);
  world.barrier();
  const Bytes expected = pieces_of(pattern(pieces_length, next));
  auto epoch = window.lock(next, Lock::shared);
  const auto get_pieces = [&](const std::function<void()>& complete) {
    Bytes result(pieces_length);
    for_each_piece([&](std::size_t offset, std::size_t size) {
      epoch.get_async(offset, std::span(result).subspan(offset, size));
    });
    complete();
    return same(result, expected);
  };
  EXPECT_TRUE(get_pieces([&] { epoch.flush_local(); }));
  EXPECT_TRUE(get_pieces([&] { epoch.flush(); }));
  EXPECT_TRUE(get_pieces([&] { epoch.unlock(); }));
}

TEST_P(Windows, APlainGetHasItsResultOnReturn) {
  auto window = make_window<std::uint8_t>(mebibyte + 14);
  fill(window.local(), me);
  world.barrier();
  const Bytes remote = pattern(window.local().size(), next);
  auto epoch = window.lock(next, Lock::shared);
  EXPECT_EQ(epoch.get(mebibyte), remote[mebibyte]);
  for (const std::size_t size : {std::size_t{1}, std::size_t{1473}, eager_limit, eager_limit + 1,
                                 64 * kibibyte, mebibyte + 13}) {
    Bytes result(size);
    epoch.get(1, result);
    EXPECT_TRUE(same(result, std::span(remote).subspan(1, size)));
  }
}

TEST_P(Windows, IndicesCountElementsOfAnyPlainType) {
  using Triple = std::array<std::uint32_t, 3>;
  std::vector<Triple> triples(500);
  for (std::uint32_t i = 0; i < triples.size(); ++i) triples[i] = {i, i + 1, i + 2};
  auto window = make_window<Triple>(triples.size() + 2);
  auto epoch = window.lock(next, Lock::exclusive);
  epoch.put(2, triples);
  epoch.flush();
  EXPECT_EQ(epoch.get(12), triples[10]);
  epoch.unlock();
  world.barrier();
  EXPECT_EQ(window.local()[1], Triple{});
  EXPECT_TRUE(std::ranges::equal(window.local().subspan(2), triples));
}

TEST_P(Windows, OneEpochReachesEveryRankAndItsFlushCoversThemAll) {
  auto window = make_window(ranks);
  auto all = window.lock_all();
  for (Rank rank = 0; rank < ranks; ++rank) all[rank].put(me, 100 * rank + me);
  all.flush();
  world.barrier();
  std::vector<Word> seen(ranks);
  for (Rank rank = 0; rank < ranks; ++rank) {
    EXPECT_EQ(window.local()[rank], Word{100} * me + rank);
    all[rank].get_async(previous, std::span(&seen[rank], 1));
  }
  all.flush_local();
  for (Rank rank = 0; rank < ranks; ++rank) EXPECT_EQ(seen[rank], Word{100} * rank + previous);
}

TEST_P(Windows, TryFormsMoveUpToTheEagerLimit) {
  auto window = make_window<std::uint8_t>(eager_limit + 1);
  auto all = window.lock_all();
  const auto target = all[next];
  Bytes data = pattern(eager_limit + 1, 1);
  EXPECT_EQ(target.try_put(0, data), Errc::too_large);
  EXPECT_EQ(target.try_get_async(0, data), Errc::too_large);
  EXPECT_EQ(target.try_accumulate(0, data, Reduction::sum), Errc::too_large);
  data.pop_back();
  EXPECT_EQ(retry([&] { return target.try_put(1, data); }), no_error);
  scribble(data);
  EXPECT_EQ(retry([&] { return target.try_flush(); }), no_error);
  EXPECT_EQ(retry([&] { return target.try_get_async(1, data); }), no_error);
  EXPECT_EQ(retry([&] { return all.try_flush(); }), no_error);
  EXPECT_TRUE(same(data, pattern(eager_limit, 1)));
  EXPECT_EQ(target.get(0), 0);
}

TEST_P(Windows, NewPagesAtAnOldAddressPutTheirOwnBytes) {
  Mapping pages(128 * kibibyte);
  const std::size_t size = pages.bytes().size();
  auto window = make_window<std::uint8_t>(4 * size);
  auto epoch = window.lock(next, Lock::exclusive);
  for (Word round = 0; round < 4; ++round) {
    fill(pages.bytes(), round);
    epoch.put(round * size, pages.bytes());
    pages.remap();
  }
  epoch.unlock();
  world.barrier();
  for (Word round = 0; round < 4; ++round) {
    EXPECT_TRUE(same(window.local().subspan(round * size, size), pattern(size, round)));
  }
}

TEST_P(SizedWindows, AnAccessPastTheEndChangesNothing) {
  constexpr std::size_t count = 4321;
  auto window = make_window(count);
  auto epoch = window.lock(next, Lock::exclusive);
  const std::vector<Word> ones(count + 1, 1);
  std::vector<Word> results = ones;
  const auto two = std::span(ones).first(2);
  const auto two_results = std::span(results).first(2);
  EXPECT_ERROR_NAMING(out_of_range, "4321", epoch.put(0, ones));
  EXPECT_ERROR_NAMING(out_of_range, "5000", epoch.get(5000));
  // The last two wrap around, once multiplied by the element's size or added to the length.
  for (const std::size_t index : {count - 1, count, std::size_t{1} << 61, largest_index}) {
    EXPECT_ERROR(out_of_range, epoch.put(index, two));
    EXPECT_ERROR(out_of_range, epoch.put_async(index, two));
    EXPECT_ERROR(out_of_range, epoch.get(index, two_results));
    EXPECT_ERROR(out_of_range, epoch.get_async(index, two_results));
    EXPECT_ERROR(out_of_range, epoch.accumulate(index, two, Reduction::sum));
    EXPECT_ERROR(out_of_range, epoch.get_accumulate(index, two, two_results, Reduction::sum));
    EXPECT_EQ(epoch.try_put(index, two), Errc::out_of_range);
    EXPECT_EQ(epoch.try_get_async(index, two_results), Errc::out_of_range);
    EXPECT_EQ(epoch.try_accumulate(index, two, Reduction::sum), Errc::out_of_range);
  }
  EXPECT_ERROR(out_of_range, epoch.fetch_add(count, 1));
  EXPECT_ERROR(out_of_range, epoch.compare_swap(count, 0, 1));
  epoch.put(7, 1);
  epoch.unlock();
  world.barrier();
  EXPECT_EQ(results, ones);
  EXPECT_EQ(window.local()[7], 1U);
  EXPECT_EQ(std::reduce(window.local().begin(), window.local().end()), 1U);
}

TEST_P(Windows, AWrongRankChangesNothing) {
  auto window = make_window(1);
  auto all = window.lock_all();
  Word pending = 1;
  all[next].get_async(0, std::span(&pending, 1));
  for (const Rank wrong : {ranks, 4711, any_source, std::numeric_limits<Rank>::min()}) {
    SCOPED_TRACE(wrong);
    EXPECT_ERROR(invalid_rank, window.size(wrong));
    EXPECT_ERROR(invalid_rank, window.lock(wrong, Lock::shared));
    EXPECT_ERROR(invalid_rank, all[wrong].put(0, 1));
    EXPECT_ERROR(invalid_rank, all[wrong].get(0));
    EXPECT_ERROR(invalid_rank, all[wrong].flush());
    EXPECT_EQ(all[wrong].try_put(0, window.local()), Errc::invalid_rank);
    EXPECT_EQ(all[wrong].try_flush(), Errc::invalid_rank);
  }
  EXPECT_ERROR_NAMING(invalid_rank, "4711", all[4711].put(0, 1));
  EXPECT_ERROR_NAMING(invalid_rank, "4711", window.lock(4711, Lock::exclusive));
  all.unlock();
  EXPECT_EQ(pending, 0U);
  world.barrier();
  EXPECT_EQ(window.local()[0], 0U);
}

TEST_P(SizedWindows, AFreedOrMovedFromOneRefusesEveryCall) {
  auto first = make_window(1);
  auto second = std::move(first);
  second.lock(next, Lock::exclusive).put(0, 7);
  world.barrier();
  EXPECT_EQ(second.local()[0], 7U);
  second.free();
  for (auto* window : {&first, &second}) {  // NOLINT(bugprone-use-after-move)
    EXPECT_TRUE(window->local().empty());
    EXPECT_ERROR_NAMING(window_freed, "freed", window->lock(0, Lock::shared));
    EXPECT_ERROR(window_freed, window->lock_all());
    EXPECT_ERROR(window_freed, window->size(0));
    EXPECT_ERROR(window_freed, window->sync());
    EXPECT_ERROR(window_freed, window->free());
  }
}

TEST_P(Windows, FreeingIsRefusedWhileAnEpochIsOpen) {
  auto window = make_window(1);
  auto epoch = window.lock(next, Lock::exclusive);
  if (me == 0) {
    EXPECT_ERROR_NAMING(epoch_open, "epoch", window.free());
  }
  EXPECT_EQ(epoch.fetch_add(0, 1), 0U);
  epoch.unlock();
  window.free();
}

TEST_P(Windows, ARankThatIsFreeingServesThoseThatAreNotDone) {
  auto window = make_window(1);
  if (me == 0) {
    for (Rank rank = 1; rank < ranks; ++rank) wait_for(world, rank);
    auto epoch = window.lock(ranks - 1, Lock::exclusive);
    for (Word round = 0; round < 20; ++round) EXPECT_EQ(epoch.fetch_add(0, 1), round);
  } else {
    notify(world, 0);
  }
  window.free();
}

TEST_P(Windows, SurviveAForkInParentAndChild) {
  auto window = make_window<std::uint8_t>(64 * kibibyte);
  const Bytes before = pattern(window.local().size(), 1);
  const Bytes after = pattern(before.size(), 2);
  window.lock(next, Lock::exclusive).put(0, before);
  world.barrier();
  const pid_t child = fork();
  if (child == 0) _exit(std::ranges::equal(window.local(), before) ? 0 : 1);
  ASSERT_GT(child, 0);
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  world.barrier();
  window.lock(next, Lock::exclusive).put(0, after);
  world.barrier();
  EXPECT_TRUE(same(window.local(), after));
}

TEST_F(AllocatedWindows, OneThatUnwindsAtOnceDoesNotFailItsMakingElsewhere) {
  for (int round = 0; round < 30; ++round) {
    bool is_made = false;
    try {
      const auto window = Window<Word>::allocate(world, 1);
      is_made = true;
      throw Unwind{};
    } catch (const Unwind&) {
    }
    ASSERT_TRUE(is_made);
  }
}

}  // namespace
}  // namespace oriel::test
