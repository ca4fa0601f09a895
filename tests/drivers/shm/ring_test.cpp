// A ring's two ends, on ordinary memory.
#include "drivers/shm/ring.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <memory>
#include <random>
#include <thread>
#include <vector>

#include "drivers/shm/notify_page.hpp"

namespace oriel::drivers::shm {
namespace {

using Frame = std::vector<std::byte>;

Frame numbered_frame(std::size_t number, std::size_t size) {
  Frame frame(size, static_cast<std::byte>(number));
  for (std::size_t at = 0; at < size; at += 31)
    frame[at] = static_cast<std::byte>(number + at / 31);
  return frame;
}

class Rings : public ::testing::Test {
 protected:
  void write(const Frame& frame) {
    copy_bytes(writer.frame(), frame);
    writer.publish(frame.size());
  }
  Frame read() {
    const RingReader::Label label = reader.label();
    EXPECT_TRUE(label.is_sound());
    const Bytes bytes = reader.frame(label);
    Frame frame(bytes.begin(), bytes.end());
    reader.pop(label);
    return frame;
  }
  std::size_t fill_with(std::size_t size) {
    std::size_t count = 0;
    while (count <= cell_count && writer.has_room()) write(numbered_frame(count++, size));
    return count;
  }
  bool is_sound(std::uint64_t kind, std::uint64_t size) {
    ring->cells[1].label = kind << 48 | size << 32 | 1;
    return reader.label().is_sound();
  }

  std::unique_ptr<Ring> ring = std::make_unique<Ring>();
  RingWriter writer{*ring};
  RingReader reader{*ring};
};

TEST_F(Rings, ZeroedMemoryIsEmptyAndHasRoom) {
  EXPECT_TRUE(reader.empty());
  EXPECT_TRUE(writer.has_room());
}

TEST_F(Rings, FramesOfEverySizeClassArriveIntact) {
  for (const std::size_t size : {std::size_t{1}, Cell::capacity, Cell::capacity + 1, cell_size,
                                 cell_size + 1, largest_frame - 1, largest_frame}) {
    write(numbered_frame(size, size));
    ASSERT_FALSE(reader.empty());
    EXPECT_EQ(reader.label().kind, size <= Cell::capacity ? CellKind::small : CellKind::large);
    EXPECT_EQ(read(), numbered_frame(size, size));
    EXPECT_TRUE(reader.empty());
  }
}

TEST_F(Rings, SmallFramesFillAllCellsButTheOneForTheEnd) {
  ASSERT_EQ(fill_with(8), cell_count - 1);
  writer.end();
  for (std::size_t number = 0; number < cell_count - 1; ++number) {
    ASSERT_EQ(read(), numbered_frame(number, 8));
  }
  ASSERT_FALSE(reader.empty());
  EXPECT_EQ(reader.label().kind, CellKind::end);
}

TEST_F(Rings, LargeFramesFillTheDataAreaUntilOneIsRead) {
  ASSERT_EQ(fill_with(largest_frame), data_size / largest_frame);
  EXPECT_EQ(read(), numbered_frame(0, largest_frame));
  EXPECT_TRUE(writer.has_room());
  EXPECT_FALSE(writer.has_room(2));
}

TEST_F(Rings, AFrameFromTheLastLapIsNotReadAgain) {
  for (std::size_t number = 0; number < 3 * cell_count; ++number) {
    write(numbered_frame(number, 8));
    read();
    ASSERT_TRUE(reader.empty());
  }
}

TEST_F(Rings, MixedFramesSurviveManyLapsOfAFullRing) {
  std::mt19937 random(1);
  std::deque<Frame> unread;
  for (std::size_t number = 0; number < 8 * cell_count; ++number) {
    while (!writer.has_room()) {
      ASSERT_EQ(read(), unread.front());
      unread.pop_front();
    }
    const std::size_t most = random() % 3 == 0 ? largest_frame : 2 * cell_size;
    write(unread.emplace_back(numbered_frame(number, 1 + random() % most)));
  }
  for (const Frame& frame : unread) ASSERT_EQ(read(), frame);
  EXPECT_TRUE(reader.empty());
}

TEST_F(Rings, AReaderOnAnotherThreadGetsEveryFrameInOrder) {
  constexpr std::size_t count = 10'000;
  const auto frame = [](std::size_t number) { return numbered_frame(number, 1 + number % 300); };
  const std::jthread producer([&] {
    for (std::size_t number = 0; number < count; ++number) {
      while (!writer.has_room()) std::this_thread::yield();
      write(frame(number));
    }
  });
  std::size_t intact = 0;
  for (std::size_t number = 0; number < count; ++number) {
    while (reader.empty()) std::this_thread::yield();
    intact += read() == frame(number) ? 1 : 0;
  }
  EXPECT_EQ(intact, count);
}

TEST_F(Rings, ANonsenseLengthOrKindIsUnsound) {
  constexpr auto small = static_cast<std::uint64_t>(CellKind::small);
  constexpr auto large = static_cast<std::uint64_t>(CellKind::large);
  EXPECT_TRUE(is_sound(small, Cell::capacity));
  EXPECT_FALSE(is_sound(small, Cell::capacity + 1));
  EXPECT_TRUE(is_sound(large, largest_frame));
  EXPECT_FALSE(is_sound(large, largest_frame + 1));
  EXPECT_FALSE(is_sound(static_cast<std::uint64_t>(CellKind::end) + 1, 8));
}

TEST_F(Rings, AReaderThatClaimsToBeAheadGivesNoRoom) {
  fill_with(8);
  ring->cells_read = writer.written() + 1;
  EXPECT_FALSE(writer.has_room());
}

TEST_F(Rings, ARefusedLoanComesThroughTheBounceArea) {
  const Frame lent = numbered_frame(7, largest_remote_buffer);
  reader.set_accepts_zero_copy(true);
  writer.publish(8, lent);
  EXPECT_EQ(reader.remote_buffer().size, largest_remote_buffer);
  EXPECT_FALSE(writer.is_refused(1));

  reader.request_bounce();
  EXPECT_FALSE(writer.accepts_zero_copy());
  EXPECT_TRUE(reader.bounce_buffer().empty());
  ASSERT_TRUE(writer.is_refused(1));
  writer.bounce(1, lent);
  EXPECT_FALSE(writer.is_refused(1));
  EXPECT_TRUE(std::ranges::equal(reader.bounce_buffer(), lent));

  EXPECT_FALSE(writer.is_read(1));
  reader.pop(reader.label());
  EXPECT_TRUE(writer.is_read(1));
  EXPECT_TRUE(reader.bounce_buffer().empty());
}

TEST(NotifyPages, EachSlotThatWasNotifiedIsTakenOnce) {
  NotifyPage notify_page;
  for (const Slot slot : {most_neighbours - 1, Slot{0}, Slot{64}, Slot{0}})
    notify_page.notify(slot);
  EXPECT_TRUE(notify_page.has_notifications());
  std::vector<Slot> taken;
  for (int round = 0; round < 2; ++round)
    notify_page.take_notifications([&](Slot slot) { taken.push_back(slot); });
  EXPECT_EQ(taken, (std::vector<Slot>{0, 64, most_neighbours - 1}));
  EXPECT_FALSE(notify_page.has_notifications());
}

}  // namespace
}  // namespace oriel::drivers::shm
