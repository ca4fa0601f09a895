// Sizes and counts at which narrow integers and fixed tables give way. Too heavy for every wire.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include <optional>

#include "../harness.hpp"

namespace oriel::test {
namespace {

constexpr std::size_t two_gibibytes = std::size_t{1} << 31;
constexpr std::size_t four_gibibytes = std::size_t{1} << 32;
constexpr std::array lengths{two_gibibytes - 1, two_gibibytes + 1, four_gibibytes - 1,
                             four_gibibytes + 1};
constexpr std::size_t huge_size = four_gibibytes + 64 * kibibyte;

/// `huge_size` patterned bytes in a few megabytes of memory: one file, mapped again and again. Its
/// length does not divide 2^31, so an offset that has lost its high bits finds other bytes.
class RepeatingPattern {
 public:
  RepeatingPattern() {
    const int file = memfd_create("pattern", MFD_CLOEXEC);
    EXPECT_EQ(ftruncate(file, period), 0);
    for (std::size_t at = 0; at < huge_size; at += period) {
      EXPECT_NE(mmap(&pages_.bytes()[at], period, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                     file, 0),
                MAP_FAILED);
    }
    close(file);
    fill(pages_.bytes().first(period), 1);
  }

  [[nodiscard]] std::span<std::uint8_t> bytes() const { return pages_.bytes().first(huge_size); }

 private:
  static constexpr std::size_t period = 3 * mebibyte;

  Mapping pages_{huge_size + period};
};

/// Rank 0 is the origin and rank 1 the target. Lengths rise and each transfer starts elsewhere in
/// the pattern, so it differs from the one before and the byte after it is still zero.
class LimitsOfLength : public Job {
 protected:
  void SetUp() override {
    REQUIRE_RANKS(2);
    const std::size_t available = proc_figure("/proc/meminfo", "MemAvailable:") * kibibyte;
    if (world.allreduce(available, Reduction::min) < four_gibibytes + two_gibibytes) {
      GTEST_SKIP() << "needs 6 GiB of free memory";
    }
  }

  [[nodiscard]] std::span<std::uint8_t> payload(std::size_t step) const {
    return source.bytes().subspan(step, lengths[step]);
  }
  void expect_arrived(std::span<const std::uint8_t> memory, std::size_t step) const {
    EXPECT_TRUE(same(memory.first(lengths[step]), payload(step)));
    EXPECT_EQ(memory[lengths[step]], 0);
  }

  const RepeatingPattern source;
};

class LimitsOfMessages : public Job {};
class LimitsOfWindows : public WindowJob {};
FOR_FLAVOURS(LimitsOfWindows, Flavour::allocate, Flavour::create, Flavour::dynamic);

TEST_F(LimitsOfLength, MessagesAroundTwoAndFourGibibytesArriveIntact) {
  const Mapping inbox(huge_size);
  for (std::size_t step = 0; step < lengths.size(); ++step) {
    if (me == 0) world.send(1, step, payload(step));
    if (me != 1) continue;
    EXPECT_TRUE(describes(world.probe(0, step), 0, step, lengths[step]));
    EXPECT_TRUE(describes(world.receive(0, step, inbox.bytes()), 0, step, lengths[step]));
    expect_arrived(inbox.bytes(), step);
  }
}

TEST_F(LimitsOfLength, PutsAroundTwoAndFourGibibytesArriveIntact) {
  auto window = Window<std::uint8_t>::allocate(world, me == 1 ? huge_size : 0);
  for (std::size_t step = 0; step < lengths.size(); ++step) {
    if (me == 0) window.lock(1, Lock::exclusive).put(0, payload(step));
    world.barrier();
    if (me == 1) expect_arrived(window.local(), step);
    world.barrier();
  }
}

TEST_F(LimitsOfLength, GetsAroundTwoAndFourGibibytesArriveIntact) {
  auto window = Window<std::uint8_t>::create(world, source.bytes());
  if (me != 0) return;
  const Mapping result(huge_size);
  for (std::size_t step = 0; step < lengths.size(); ++step) {
    window.lock(1, Lock::shared).get(step, result.bytes().first(lengths[step]));
    expect_arrived(result.bytes(), step);
  }
}

TEST_P(LimitsOfWindows, OffsetsAroundTwoAndFourGibibytesReachTheRightBytes) {
  // At each boundary, one piece ends before it, one spans it and one starts after it.
  constexpr std::size_t piece = 10'000;
  std::vector<std::size_t> offsets;
  for (const std::size_t boundary : {two_gibibytes, four_gibibytes}) {
    offsets.insert(offsets.end(), {boundary - 2 * piece, boundary - piece / 2, boundary + piece});
  }
  auto window = make_window<std::uint8_t>(me == ranks - 1 ? huge_size : 0);
  if (GetParam() != Flavour::dynamic) {
    EXPECT_EQ(window.size(ranks - 1), huge_size);
  }
  if (me == 0) {
    auto epoch = window.lock(ranks - 1, Lock::exclusive);
    for (const std::size_t offset : offsets) {
      const Bytes data = pattern(piece, offset);
      epoch.put(offset, data);
    }
    epoch.flush();
    for (const std::size_t offset : offsets) {
      Bytes result(piece);
      epoch.get(offset, result);
      EXPECT_TRUE(same(result, pattern(piece, offset)));
      EXPECT_EQ(epoch.fetch_add(offset + piece, 9), 0);
    }
  }
  world.barrier();
  if (me != ranks - 1) return;
  for (const std::size_t offset : offsets) {
    EXPECT_TRUE(same(window.local().subspan(offset, piece), pattern(piece, offset)));
    EXPECT_EQ(window.local()[offset + piece], 9);
  }
  EXPECT_TRUE(same(window.local().first(3 * piece), Bytes(3 * piece)));
}

TEST_P(LimitsOfWindows, AMillionGetsInOneEpochUseBoundedMemory) {
  constexpr std::size_t count = 1000;
  auto window = make_window(count);
  for (std::size_t i = 0; i < count; ++i) window.local()[i] = scramble(me, i);
  std::vector<Word> results(1'000'000, 1);
  world.barrier();
  const std::size_t before = resident_bytes();
  auto epoch = window.lock(next, Lock::shared);
  for (std::size_t i = 0; i < results.size(); ++i) {
    epoch.get_async(i % count, std::span(&results[i], 1));
  }
  if (!ORIEL_TEST_SANITIZED) {
    // Room for pools that are touched for the first time, but not for 16 bytes for each get.
    EXPECT_LT(resident_bytes(), before + 15 * mebibyte);
  }
  epoch.unlock();
  for (std::size_t i = 0; i < results.size(); ++i) ASSERT_EQ(results[i], scramble(next, i % count));
}

TEST_P(LimitsOfWindows, AMillionUnflushedWritesUseBoundedMemoryEvenBehindALock) {
  constexpr Word count = 1'000'000;
  auto window = make_window(2);
  std::optional<Epoch<Word>> held;
  in_threads(1, [&](int) { held.emplace(window.lock(me, Lock::exclusive)); });
  world.barrier();
  const std::size_t before = resident_bytes();
  auto epoch = window.lock(next, Lock::shared);
  Word done = 0;
  const Word one = 1;
  while (done < count && !epoch.try_accumulate(1, std::span(&one, 1), Reduction::sum)) ++done;
  EXPECT_LT(done, count);
  world.barrier();
  held.reset();
  for (; done < count; ++done) {
    epoch.put(0, done);
    epoch.accumulate(1, 1, Reduction::sum);
  }
  if (!ORIEL_TEST_SANITIZED) {
    EXPECT_LT(resident_bytes(), before + 15 * mebibyte);
  }
  epoch.unlock();
  world.barrier();
  EXPECT_EQ(window.local()[0], count - 1);
  EXPECT_EQ(window.local()[1], count);
}

TEST_P(LimitsOfWindows, MoreThanTwoToTheSixteenRequestsCanBeOpen) {
  constexpr Word count = 65'537;
  auto window = make_window(count);
  for (Word i = 0; i < count; ++i) window.local()[i] = scramble(me, i);
  world.barrier();
  std::vector<Word> results(count);
  std::vector<Request> requests;
  auto epoch = window.lock(next, Lock::shared);
  for (Word i = 0; i < count; ++i) requests.push_back(epoch.get_request(i, {&results[i], 1}));
  wait_all(requests);
  for (Word i = 0; i < count; ++i) ASSERT_EQ(results[i], scramble(next, i));
}

TEST_P(LimitsOfWindows, TenThousandLiveOnesStayApart) {
  constexpr Word count = 10'000;
  std::vector<AnyWindow<Word>> windows;
  for (Word i = 0; i < count; ++i) windows.push_back(make_window(1));
  for (Word i = 0; i < count; ++i) windows[i].lock(next, Lock::exclusive).put(0, i);
  world.barrier();
  for (Word i = 0; i < count; ++i) ASSERT_EQ(windows[i].local()[0], i);
}

TEST_F(LimitsOfMessages, MoreThanTwoToTheSixteenRequestsCanBeOpen) {
  constexpr Word count = 65'537;
  std::vector<Word> sent(count);
  std::vector<Word> received(count);
  std::vector<Request> requests;
  // Synchronous sends stay open until they are matched, which here is last to first.
  for (Word i = 0; i < count; ++i) {
    sent[i] = scramble(1, i);
    requests.push_back(world.send_synchronous_async(next, i, std::span(&sent[i], 1)));
  }
  world.barrier();
  for (Word i = count; i-- > 0;) {
    requests.push_back(world.receive_async(previous, i, std::span(&received[i], 1)));
  }
  wait_all(requests);
  EXPECT_TRUE(received == sent);

  std::ranges::fill(received, 0);
  requests.clear();
  for (Word i = 0; i < count; ++i) {
    requests.push_back(world.receive_async(any_source, i, std::span(&received[i], 1)));
  }
  world.barrier();
  for (Word i = count; i-- > 0;) send_word(world, next, i, sent[i]);
  wait_all(requests);
  EXPECT_TRUE(received == sent);
}

}  // namespace
}  // namespace oriel::test
