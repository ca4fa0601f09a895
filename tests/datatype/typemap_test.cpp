// Typemaps against a model that lists every covered byte, and descriptions that are malformed.
#include "datatype/typemap.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <random>
#include <vector>

namespace oriel::test {
namespace {

using datatype::Repeat;
using datatype::Typemap;
using Runs = std::vector<datatype::Run>;
using Offsets = std::vector<std::uint64_t>;
using Data = std::vector<std::byte>;

constexpr std::uint64_t half = std::uint64_t{1} << 63;
constexpr std::uint64_t all_ones = ~std::uint64_t{0};

struct Sample {
  Typemap typemap;
  Offsets offsets;  ///< Of each covered byte, in order.
};

Offsets walked(const Typemap& typemap, std::uint64_t position, std::uint64_t size) {
  Offsets offsets;
  typemap.walk(position, size, [&](std::uint64_t offset, std::uint64_t at, std::uint64_t length) {
    EXPECT_EQ(at, position + offsets.size());
    EXPECT_NE(length, 0U);
    for (std::uint64_t byte = 0; byte < length; ++byte) offsets.push_back(offset + byte);
  });
  return offsets;
}

Data encoded(const std::vector<std::uint64_t>& fields) {
  Data bytes;
  for (const std::uint64_t field : fields) {
    for (int shift = 0; shift < 64; shift += 8) bytes.push_back(std::byte(field >> shift));
  }
  return bytes;
}

class Typemaps : public testing::Test {
 protected:
  std::uint64_t below(std::uint64_t limit) { return random_() % limit; }

  Data noise(std::size_t size) {
    Data bytes(size);
    for (std::byte& byte : bytes) byte = std::byte(random_());
    return bytes;
  }

  /// Its parts are often empty, adjoining or overlapping. Half have one run, of `block` bytes.
  Sample sample(std::uint64_t block) {
    Runs runs{{below(9), block}};
    for (std::uint64_t more = below(2) * below(5); more != 0; --more) {
      runs.push_back(
          {below(3) == 0 ? runs.back().offset + runs.back().size : below(60), below(12)});
    }
    Offsets offsets;
    for (const auto& run : runs) {
      for (std::uint64_t byte = 0; byte < run.size; ++byte) offsets.push_back(run.offset + byte);
    }
    std::vector<Repeat> repeats(below(4));
    std::uint64_t adjoining = block;
    for (Repeat& repeat : repeats) {
      repeat.count = below(30) == 0 ? 0 : 1 + below(4);
      repeat.stride = below(3) == 0 ? adjoining : below(8) * below(40);
      adjoining = repeat.count * repeat.stride;
      Offsets copies;
      for (std::uint64_t copy = 0; copy < repeat.count; ++copy) {
        for (const std::uint64_t offset : offsets) copies.push_back(offset + copy * repeat.stride);
      }
      offsets = copies;
    }
    return {Typemap::make(runs, repeats).value(), offsets};
  }

  std::uint64_t any_block() { return below(4) == 0 ? below(140) : below(10); }

 private:
  std::mt19937_64 random_{1};
};

TEST_F(Typemaps, MeasureAndWalkAsTheModelDoesFromAnyPosition) {
  for (int round = 0; round < 1000; ++round) {
    const auto [typemap, offsets] = sample(any_block());
    ASSERT_EQ(typemap.size(), offsets.size());
    ASSERT_EQ(typemap.extent(), offsets.empty() ? 0 : std::ranges::max(offsets) + 1);
    ASSERT_EQ(walked(typemap, 0, typemap.size()), offsets);
    const std::uint64_t position = below(typemap.size() + 1);
    const auto part = std::span(offsets).subspan(position, below(typemap.size() - position + 1));
    ASSERT_EQ(walked(typemap, position, part.size()), Offsets(part.begin(), part.end()));
  }
}

TEST_F(Typemaps, GatherAndScatterTouchTheCoveredBytesOnlyAndInOrder) {
  for (int round = 0; round < 1000; ++round) {
    const auto [typemap, offsets] = sample(any_block());
    const std::uint64_t position = below(typemap.size() + 1);
    Data memory = noise(typemap.extent());
    Data packed(below(typemap.size() - position + 1));
    typemap.gather(memory.data(), position, packed);
    for (std::size_t at = 0; at < packed.size(); ++at) {
      ASSERT_EQ(packed[at], memory[offsets[position + at]]);
    }

    packed = noise(packed.size());
    Data expected = memory;
    for (std::size_t at = 0; at < packed.size(); ++at)
      expected[offsets[position + at]] = packed[at];
    typemap.scatter(memory.data(), position, packed);
    ASSERT_EQ(memory, expected);
  }
}

TEST_F(Typemaps, CopyBetweenAnyTwoOrContiguousMemory) {
  for (int round = 0; round < 1500; ++round) {
    const std::uint64_t block = any_block();
    const Sample to = sample(block);
    const Sample from = sample(below(2) == 0 ? block : any_block());
    const bool to_is_plain = below(5) == 0;
    const bool from_is_plain = below(5) == 0;
    const std::uint64_t most = std::min(to.typemap.size(), from.typemap.size());
    const std::uint64_t size = below(2) == 0 ? most : below(most + 1);
    const Data source = noise(from_is_plain ? size : from.typemap.extent());
    Data target = noise(to_is_plain ? size : to.typemap.extent());
    Data expected = target;
    for (std::size_t at = 0; at < size; ++at) {
      expected[to_is_plain ? at : to.offsets[at]] = source[from_is_plain ? at : from.offsets[at]];
    }
    datatype::copy_between(target.data(), to_is_plain ? nullptr : &to.typemap, source.data(),
                           from_is_plain ? nullptr : &from.typemap, size);
    ASSERT_EQ(target, expected);
  }
}

TEST_F(Typemaps, SurviveTheWireAtAnyAlignment) {
  for (int round = 0; round < 300; ++round) {
    const auto [typemap, offsets] = sample(any_block());
    Data wire(1);
    wire.insert(wire.end(), typemap.description().begin(), typemap.description().end());
    const Typemap parsed = Typemap::parse(Bytes(wire).subspan(1)).value();
    ASSERT_EQ(parsed.extent(), typemap.extent());
    ASSERT_EQ(walked(parsed, 0, parsed.size()), offsets);
  }
}

TEST_F(Typemaps, AreDescribedByLittleEndianCountsThenRunsThenRepeats) {
  const Typemap typemap = Typemap::make({{8, 4}, {0x1234, 2}}, {{3, 0x10000}}).value();
  EXPECT_TRUE(
      std::ranges::equal(typemap.description(), encoded({2, 1, 8, 4, 0x1234, 2, 3, 0x10000})));
}

TEST_F(Typemaps, FoldWhatAdjoins) {
  const auto is_described = [](const std::optional<Typemap>& typemap, const Offsets& fields) {
    return std::ranges::equal(typemap.value().description(), encoded(fields));
  };
  EXPECT_TRUE(is_described(Typemap::make({{4, 2}, {99, 0}, {6, 2}}, {{3, 4}, {1, 7}, {2, 12}}),
                           {1, 0, 4, 24}));
  EXPECT_TRUE(is_described(Typemap::make({{0, 4}}, {{3, 8}, {5, 24}}), {1, 1, 0, 4, 15, 8}));
  EXPECT_TRUE(is_described(Typemap::make({{0, 4}}, {{all_ones, all_ones}, {0, 8}}), {0, 0}));
}

TEST_F(Typemaps, KeepWholeOnlyElementsThatDivideEveryOffsetSizeAndStride) {
  const Typemap whole = Typemap::make({{8, 16}}, {{2, 32}}).value();
  EXPECT_TRUE(whole.keeps_whole(1) && whole.keeps_whole(8));
  EXPECT_FALSE(whole.keeps_whole(16));
  EXPECT_FALSE(Typemap::make({{4, 16}}, {{2, 32}}).value().keeps_whole(8));
  EXPECT_FALSE(Typemap::make({{8, 12}}, {{2, 32}}).value().keeps_whole(8));
  EXPECT_FALSE(Typemap::make({{8, 16}}, {{2, 36}}).value().keeps_whole(8));
}

TEST_F(Typemaps, SeekFarWithoutWalkingThere) {
  constexpr std::uint64_t count = std::uint64_t{1} << 28;
  const Typemap typemap =
      Typemap::make({{0, 2}, {4, 1}}, {{count, 8}, {count, 16 * count}}).value();
  EXPECT_EQ(walked(typemap, typemap.size() - 2, 2),
            (Offsets{typemap.extent() - 4, typemap.extent() - 1}));
}

TEST_F(Typemaps, ReachTheirLimitsAndNoFurther) {
  EXPECT_EQ(Typemap::make({{0, half}}, {}).value().size(), half);
  EXPECT_FALSE(Typemap::make({{1, half}}, {}));
  EXPECT_EQ(Typemap::make({{0, 1}}, {{half, 0}}).value().extent(), 1U);
  EXPECT_FALSE(Typemap::make({{0, 1}}, {{half + 1, 0}}));

  std::vector<Repeat> repeats(Typemap::most_repeats, {2, 3});
  EXPECT_EQ(Typemap::make({{0, 1}}, repeats).value().size(), 256U);
  EXPECT_FALSE(Typemap::make({{0, 1}}, repeats).value().repeated({2, 3}));

  Runs runs(Typemap::most_runs, {0, 1});
  EXPECT_EQ(Typemap::make(runs, repeats).value().description().size(),
            Typemap::longest_description);
  runs.push_back({0, 1});
  EXPECT_FALSE(Typemap::make(runs, {}));
}

TEST_F(Typemaps, RefuseADescriptionOfTheWrongLength) {
  const Data whole = encoded({2, 1, 0, 4, 8, 4, 3, 16, 0, 0});
  for (std::size_t size = 0; size <= whole.size(); ++size) {
    EXPECT_EQ(Typemap::parse(Bytes(whole).first(size)).has_value(), size == 64) << size;
  }
}

TEST_F(Typemaps, RefuseADescriptionThatOverflows) {
  const std::vector<Offsets> malformed{
      {all_ones, 2, 0, 1},                    // the counts' sum wraps
      {(half >> 3) + 1, 0, 0, 1},             // their size in bytes does
      {1, half >> 3, 0, 1},                   // likewise for the repeats
      {1, 0, all_ones, 2},                    // a run's end
      {2, 0, 0, half, 0, half},               // the runs' total
      {1, 1, 0, 4, half >> 1, 0},             // a repeat's size
      {1, 1, 0, 1, 3, half},                  // its reach
      {1, 1, 0, 1, 2, all_ones},              // its reach and the run's
      {1, 2, 0, 1, 2, half - 1, 2, half + 1}  // two repeats' reach
  };
  for (const Offsets& fields : malformed) {
    EXPECT_FALSE(Typemap::parse(encoded(fields))) << testing::PrintToString(fields);
  }
}

TEST_F(Typemaps, ThatParseStayWithinTheirExtentWhateverTheFields) {
  const Offsets edges{0, 1, 2, 3, 64, std::uint64_t{1} << 32, half >> 1, half - 1, half, all_ones};
  int accepted = 0;
  for (int round = 0; round < 20'000; ++round) {
    Offsets fields{below(3), below(3)};
    fields.resize(2 + 2 * (fields[0] + fields[1]));
    for (std::uint64_t& field : std::span(fields).subspan(2)) field = edges[below(edges.size())];
    const std::optional<Typemap> typemap = Typemap::parse(encoded(fields));
    if (!typemap || typemap->size() == 0) continue;
    ++accepted;
    const std::uint64_t size = std::min<std::uint64_t>(typemap->size(), 9);
    for (const std::uint64_t position :
         {below(typemap->size() - size + 1), typemap->size() - size}) {
      ASSERT_LT(std::ranges::max(walked(*typemap, position, size)), typemap->extent());
    }
  }
  EXPECT_GT(accepted, 1000);
}

}  // namespace
}  // namespace oriel::test
