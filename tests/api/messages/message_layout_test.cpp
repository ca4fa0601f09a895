// Messages whose memory, on either side, a layout describes.
#include <array>

#include "../harness.hpp"

namespace oriel::test {
namespace {

using MessageLayouts = Job;

/// A strided layout of bytes, with a plain model of it.
struct Stripes {
  [[nodiscard]] Layout layout() const {
    return Layout::strided<std::uint8_t>(count, length, stride);
  }
  /// Scribbled memory, with as much of `packed` as fits in the stripes.
  [[nodiscard]] Bytes holding(const Bytes& packed) const {
    Bytes memory(count * stride);
    scribble(memory);
    for (std::size_t i = 0; i < std::min(packed.size(), count * length); ++i) {
      memory[i / length * stride + i % length] = packed[i];
    }
    return memory;
  }

  std::size_t count;
  std::size_t length;
  std::size_t stride;
};

/// Multiples of 35 that are empty, in one frame, in several, past the eager limit, and zero-copy.
constexpr std::array<std::size_t, 5> packed_sizes{0, 35, 7000, 70'000, zero_copy_size};

Stripes fives(std::size_t size) { return {size / 5, 5, 8}; }
Stripes sevens(std::size_t size) { return {size / 7, 7, 9}; }

TEST_F(MessageLayouts, MayDifferOnTheTwoSidesWhetherOrNotTheReceiveIsPosted) {
  for (const std::size_t size : packed_sizes) {
    const Bytes sent = fives(size).holding(pattern(size, me));
    const Bytes expected = sevens(size).holding(pattern(size, previous));
    Bytes early = sevens(size).holding({});
    Bytes late = early;

    Request receive = world.receive_async(previous, 1, early, sevens(size).layout());
    world.barrier();
    world.send(next, 1, sent, fives(size).layout());
    EXPECT_TRUE(describes(receive.wait(), previous, 1, size));
    EXPECT_TRUE(same(early, expected));

    Request send = world.send_async(next, 2, sent, fives(size).layout());
    world.probe(previous, 2);
    EXPECT_TRUE(describes(world.receive(any_source, any_tag, late, sevens(size).layout()), previous,
                          2, size));
    EXPECT_TRUE(same(late, expected));
    send.wait();
  }
}

TEST_F(MessageLayouts, MeetContiguousBuffersOnEitherSide) {
  for (const std::size_t size : packed_sizes) {
    const Bytes packed = pattern(size, 1);
    const Bytes striped = fives(size).holding(packed);
    Bytes gathered(size);
    Bytes scattered = fives(size).holding({});
    std::array receives{world.receive_async(previous, 1, gathered),
                        world.receive_async(previous, 2, scattered, fives(size).layout())};
    world.send_synchronous(next, 1, striped, fives(size).layout());
    world.send(next, 2, packed);
    wait_all(receives);
    EXPECT_TRUE(same(gathered, packed));
    EXPECT_TRUE(same(scattered, striped));
  }
}

TEST_F(MessageLayouts, TakeIndexedBlocksInTheOrderGiven) {
  const std::array<Layout::Block, 3> blocks{{{4, 2}, {0, 1}, {2, 1}}};
  const std::array<int, 12> sent{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  std::array<int, 8> received{};
  world.send(next, 1, sent, Layout::indexed<int>(blocks).repeated<int>(2, 6));
  world.receive(previous, 1, received);
  EXPECT_EQ(received, (std::array{4, 5, 0, 2, 10, 11, 6, 8}));
}

TEST_F(MessageLayouts, AShortMessageFillsTheFirstBlocksAndALongOneIsTruncated) {
  for (const std::size_t size : {std::size_t{70}, std::size_t{70'000}, zero_copy_size}) {
    for (const std::size_t sent_size : {size - 11, size + 11}) {
      const Bytes sent = pattern(sent_size, 1);
      Bytes received = sevens(size).holding({});
      Request receive = world.receive_async(previous, 1, received, sevens(size).layout());
      world.send(next, 1, sent);
      Status status;
      EXPECT_EQ(retry([&] { return receive.try_wait(status); }),
                sent_size > size ? Errc::truncated : no_error);
      EXPECT_EQ(status.bytes, sent_size);
      EXPECT_TRUE(same(received, sevens(size).holding(sent)));
    }
  }
}

TEST_F(MessageLayouts, ReceiveAMatchedMessage) {
  for (const std::size_t size : packed_sizes) {
    const Bytes sent = pattern(size, 1);
    Bytes received = fives(size + 35).holding({});
    Request send = world.send_async(next, 1, sent);
    Message message = world.matched_probe(previous, 1);
    EXPECT_TRUE(describes(message.receive(received, fives(size + 35).layout()), previous, 1, size));
    EXPECT_TRUE(same(received, fives(size + 35).holding(sent)));
    send.wait();
  }
}

TEST_F(MessageLayouts, ASynchronousSendWaitsForItsMatch) {
  const Bytes sent = fives(35).holding(pattern(35, 1));
  Request send = world.send_synchronous_async(next, 1, sent, fives(35).layout());
  EXPECT_FALSE(send.test(briefly));
  world.barrier();
  Bytes received(35);
  world.receive(previous, 1, received);
  send.wait();
  EXPECT_TRUE(same(received, pattern(35, 1)));
}

TEST_F(MessageLayouts, GivingUpEitherSideLosesNothingAndFreesTheBuffer) {
  constexpr std::size_t size = 70'000;
  Bytes abandoned = fives(size).holding({});
  EXPECT_ERROR(timed_out, world.receive(previous, 1, abandoned, fives(size).layout(), briefly));
  world.barrier();

  Bytes sent = sevens(size).holding(pattern(size, me));
  (void)world.send_async(next, 1, sent, sevens(size).layout());
  scribble(sent);
  Bytes received(size);
  world.receive(previous, 1, received);
  EXPECT_TRUE(same(received, pattern(size, previous)));
  EXPECT_TRUE(is_scribbled(abandoned));
}

TEST_F(MessageLayouts, ABufferShorterThanTheExtentIsRefusedAndChangesNothing) {
  const Layout layout = fives(35).layout();
  Bytes buffer(layout.extent() - 1);
  EXPECT_ERROR_NAMING(invalid_argument, "53 bytes", world.send(next, 1, buffer, layout));
  EXPECT_ERROR(invalid_argument, world.send_synchronous_async(next, 1, buffer, layout));
  EXPECT_ERROR(invalid_argument, world.receive_async(previous, 1, buffer, layout));
  EXPECT_ERROR(invalid_rank, world.send(ranks, 1, buffer, layout));

  send_word(world, next, 1, 7);
  Message message = world.matched_probe(previous, 1);
  EXPECT_ERROR(invalid_argument, message.receive(buffer, layout));
  Word word = 0;
  message.receive(std::span(&word, 1));
  EXPECT_EQ(word, 7U);
}

}  // namespace
}  // namespace oriel::test
