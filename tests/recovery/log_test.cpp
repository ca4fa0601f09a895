// The log's files, whole, torn and damaged.
#include "recovery/log.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <fstream>
#include <random>
#include <set>

#include "tests/scratch.hpp"

namespace oriel::recovery {
namespace {

std::vector<std::byte> body_of(Number number, std::size_t size) {
  std::vector<std::byte> body(size);
  std::ranges::generate(
      body, [random = std::minstd_rand(number + 1)]() mutable { return std::byte(random()); });
  return body;
}

class ALog : public ::testing::Test {
 protected:
  static constexpr std::size_t header = 32;
  static constexpr std::size_t record = 24 + 16;

  static void append(Log& log, Number count, std::size_t size = 16) {
    for (; count > 0; --count) log.append({7, log.end(), body_of(log.end(), size)});
  }
  static bool has(Log& log, Number number) {
    const auto found = log.find(number);
    return found && found->kind == 7 && found->word == number &&
           std::ranges::equal(found->body, body_of(number, found->body.size()));
  }
  void write(Number count) const {
    Log log(directory);
    append(log, count);
  }
  void flip(std::size_t offset) const {
    std::fstream file(first_file, std::ios::in | std::ios::out | std::ios::binary);
    const int byte = file.seekg(std::streamoff(offset)).get();
    file.seekp(std::streamoff(offset)).put(char(byte ^ 0x10));
  }
  [[nodiscard]] std::string complaint() const {
    try {
      return "opened with " + std::to_string(Log(directory).end());
    } catch (const Error& error) {
      return error.code() == Errc::log_failed ? error.what() : "another error";
    }
  }

  test::Scratch scratch;
  FilePath directory = scratch.path / "log";
  FilePath first_file = directory / "0000000000000000.log";
};

TEST_F(ALog, KeepsRecordsOfAnySizeAcrossFilesAndRestarts) {
  for (const std::size_t size : {200'000, 0, 1, 9, 5000, 70'000, 3}) {
    Log log(directory);
    append(log, 30, size);
  }
  Log log(directory);
  ASSERT_EQ(log.end(), 210);
  for (Number number = 0; number < log.end(); ++number) ASSERT_TRUE(has(log, number * 11 % 210));
  EXPECT_FALSE(log.find(210));
}

TEST_F(ALog, HasThisFormatForGood) {
  Log(directory).append({2, 3, std::as_bytes(std::span("oriel", 5))});
  std::string bytes(64, '\0');
  std::ifstream(first_file).read(bytes.data(), 64);
  std::string hex;
  for (const char byte : bytes) hex += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  EXPECT_EQ(hex,
            "4f5249454c4c4f47"
            "01000000"
            "8ab2288c"
            "0000000000000000"
            "200000000013d728"
            "c30fd84f"
            "02000000"
            "0300000000000000"
            "0500000000000000"
            "6f7269656c000000");
}

TEST_F(ALog, DropsALastRecordThatIsTornAnywhereAndGoesOn) {
  for (std::size_t offset = 0; offset < record; ++offset) {
    for (const bool is_cut : {false, true}) {
      remove_all(directory);
      write(3);
      is_cut ? resize_file(first_file, header + 2 * record + offset)
             : flip(header + 2 * record + offset);
      ASSERT_EQ(complaint(), "opened with 2") << offset;
      write(2000);
      Log log(directory);
      ASSERT_TRUE(log.end() == 2002 && has(log, 1) && has(log, 2) && has(log, 2001)) << offset;
    }
  }
}

TEST_F(ALog, NamesTheFileForDamageAnywhereElse) {
  write(3);
  for (std::size_t offset = 0; offset < header + 2 * record; ++offset) {
    flip(offset);
    EXPECT_THAT(complaint(), ::testing::HasSubstr(first_file)) << offset;
    flip(offset);
  }
  flip(8);
  EXPECT_THAT(complaint(), ::testing::HasSubstr("has version 17"));
  flip(8);
  for (const std::size_t size : {header + 2 * record - 1, header, std::size_t{0}}) {
    resize_file(first_file, size);
    EXPECT_THAT(complaint(), ::testing::HasSubstr(first_file)) << size;
  }
}

TEST_F(ALog, TakesTheEndOfAnEarlierFileForDamage) {
  write(2000);
  flip(header + ((65536 - header) / record - 1) * record);
  EXPECT_THAT(complaint(), ::testing::HasSubstr(first_file));
}

TEST_F(ALog, MissesItsLastFile) {
  write(2000);
  const FilePath last = directory / fmt::format("{:016x}.log", (65536 - header) / record);
  ASSERT_TRUE(remove(last));
  EXPECT_THAT(complaint(), ::testing::HasSubstr(last.string() + "' is missing"));
}

TEST_F(ALog, DropsOnlyWhatIsUnneededAndShowsNothingOldInAFileThatIsUsedAgain) {
  NumberSet unneeded;
  {
    Log log(directory);
    for (int stretch = 0; stretch < 20; ++stretch) {
      append(log, 5000);
      unneeded.add(Interval(10, log.end() - 1000));
      log.drop(unneeded);
    }
    EXPECT_LT(std::distance(std::filesystem::directory_iterator(directory), {}), 10);
  }
  Log log(directory);
  ASSERT_EQ(log.end(), 100'000);
  EXPECT_FALSE(log.find(50'000));
  for (Number number = 0; number < log.end(); number = next_missing(unneeded, number + 1)) {
    ASSERT_TRUE(has(log, number)) << number;
  }
}

TEST(ANumberSet, GrowsInPlaceWhileNumbersComeInOrder) {
  NumberSet numbers(Interval(2000, 2001));
  add_number(numbers, 0);
  const Interval* first = &*numbers.begin();
  for (Number number = 1; number < 1000; ++number) {
    add_number(numbers, number);
    ASSERT_EQ(&*numbers.begin(), first);
  }
  EXPECT_EQ(next_missing(numbers, 0), 1000);
}

TEST(ANumberSet, AgreesWithAPlainSet) {
  std::minstd_rand random(1);
  NumberSet numbers;
  std::set<Number> plain;
  for (int left = 400; left > 0; --left) {
    const Number first = random() % 1000;
    const Number end = first + random() % 8;
    if (left % 2 == 0) numbers.add(Interval(first, end));
    for (Number number = first; number < end; ++number) {
      if (left % 2 != 0) add_number(numbers, number);
      plain.insert(number);
    }
    std::size_t runs = 0;
    for (Number number = 0; number < 1010; ++number) {
      ASSERT_EQ(next_missing(numbers, number) != number, plain.contains(number));
      runs += plain.contains(number) && !plain.contains(number + 1) ? 1 : 0;
    }
    ASSERT_EQ(numbers.iterative_size(), runs);
  }
}

}  // namespace
}  // namespace oriel::recovery
