#include "transport/datagram/path/reassembly.hpp"

#include <vector>

#include "tests/transport/datagram/parts.hpp"

namespace oriel::transport {
namespace {

constexpr std::uint16_t runs_size = 2 * Piece::capacity + 10;
constexpr std::size_t frame_size = sizeof(FrameHeader) + runs_size;

/// Its bytes are all `index`.
std::vector<std::byte> piece_of(std::uint16_t whole, std::uint8_t index, std::size_t size) {
  std::vector body(sizeof(Piece) + size, std::byte{index});
  write(body.data(), Piece{whole, index});
  return body;
}

TEST(Reassembly, RefusesAPieceThatDoesNotFitItsFrame) {
  EXPECT_TRUE(Reassembly::is_valid(piece_of(runs_size, 2, 10), frame_size));
  EXPECT_FALSE(Reassembly::is_valid(piece_of(runs_size, 2, 10), frame_size - 1));
  EXPECT_FALSE(Reassembly::is_valid(piece_of(runs_size, 2, 11), frame_size));
  EXPECT_FALSE(Reassembly::is_valid(piece_of(runs_size, 1, 10), frame_size));
  EXPECT_FALSE(Reassembly::is_valid(piece_of(runs_size, 3, 0), frame_size));
  EXPECT_FALSE(Reassembly::is_valid(piece_of(60'000, 70, Piece::capacity), 65'000));
  EXPECT_FALSE(Reassembly::is_valid({}, frame_size));
}

TEST(Reassembly, TakesPiecesInAnyOrderAndDropsThoseOfDeliveredFrames) {
  pools::FragmentPool pool({.frames = 256, .for_ports = false});
  Reassembly reassembly;
  const auto add = [&](Sequence sequence, std::uint8_t index, std::uint16_t whole = runs_size) {
    FrameHeader header{};
    header.sequence = sequence;
    return reassembly.add(header, piece_of(whole, index, index == 2 ? 10 : Piece::capacity), pool);
  };
  for (const std::uint8_t index : std::array<std::uint8_t, 3>{2, 0, 0}) {
    for (const Sequence sequence : {8, 7, 9}) EXPECT_EQ(add(sequence, index), nullptr);
  }
  EXPECT_EQ(add(8, 1, runs_size + 1), nullptr);
  const pools::FragmentPtr frame = add(8, 1);
  ASSERT_NE(frame, nullptr);
  ASSERT_EQ(frame->size(), frame_size);
  for (std::size_t at = 0; at < runs_size; ++at) {
    ASSERT_EQ(frame->bytes()[sizeof(FrameHeader) + at], std::byte(at / Piece::capacity));
  }
  reassembly.drop_before(9);
  EXPECT_EQ(pool.in_use(), 2U);
}

TEST(Reassembly, KeepsOnlyTheEarliestFramesInWhateverOrderTheyStart) {
  pools::FragmentPool pool({.frames = 256, .for_ports = false});
  Reassembly reassembly;
  FrameHeader header{};
  const auto add = [&](Sequence sequence, std::uint8_t index) {
    header.sequence = sequence;
    return reassembly.add(header, piece_of(2 * Piece::capacity, index, Piece::capacity), pool);
  };
  for (Sequence sequence = 200; sequence > 0; --sequence) add(sequence, 0);
  EXPECT_EQ(pool.in_use(), 64U);
  EXPECT_EQ(add(65, 1), nullptr);
  EXPECT_NE(add(64, 1), nullptr);
  EXPECT_NE(add(1, 1), nullptr);
}

}  // namespace
}  // namespace oriel::transport
