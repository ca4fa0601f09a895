// Every reduction of every element, against a scalar model.
#include "datatype/reduction.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <set>
#include <thread>
#include <vector>

#include "element_model.hpp"
#include "transport/channel.hpp"

namespace oriel::test {
namespace {

using namespace datatype;

static_assert(!Number<void*> && !Number<std::complex<int>> && !Number<Located<char>>);
static_assert(std::is_trivial_v<Located<double>> && std::is_standard_layout_v<Located<double>>);

/// Random elements that start `skew` bytes into a cache line, with a guard on each side.
class Array {
 public:
  Array(const ElementModel& model, Random& random, std::size_t count, std::size_t skew)
      : start_(64 + skew), size_(count * model.size) {
    bytes_.fill(guard);
    for (std::size_t at = 0; at < size_; at += model.size) model.draw(random, data() + at);
  }

  std::byte* data() { return bytes_.data() + start_; }
  [[nodiscard]] Bytes bytes() const { return Bytes(bytes_).subspan(start_, size_); }
  [[nodiscard]] bool has_its_guards() const {
    const auto is_guard = [](std::byte byte) { return byte == guard; };
    return std::ranges::all_of(Bytes(bytes_).first(start_), is_guard) &&
           std::ranges::all_of(Bytes(bytes_).subspan(start_ + size_, 64), is_guard);
  }

 private:
  static constexpr std::byte guard{0xa5};

  alignas(64) std::array<std::byte, 2048> bytes_;
  std::size_t start_;
  std::size_t size_;
};

testing::AssertionResult follows(const ElementModel& model, Reduction reduction,
                                 const Array& before, const Array& operands, const Array& result) {
  for (std::size_t at = 0; at < before.bytes().size(); at += model.size) {
    if (!model.accepts(reduction, &before.bytes()[at], &operands.bytes()[at],
                       &result.bytes()[at])) {
      return testing::AssertionFailure() << "reduction " << int(reduction) << " is wrong at byte "
                                         << at << " of " << before.bytes().size();
    }
  }
  if (result.has_its_guards()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "reduction " << int(reduction) << " wrote past its target";
}

class EachElement : public testing::TestWithParam<ElementModel> {
 protected:
  const ElementModel& model = GetParam();
  Random random{1};
};

TEST_P(EachElement, HasItsSizeAndItsReductionsOnly) {
  EXPECT_EQ(size_of(model.element), model.size);
  EXPECT_TRUE(std::has_single_bit(model.size));
  EXPECT_LE(model.size, transport::largest_element);
  for (unsigned byte = 0; byte < 256; ++byte) {
    const auto reduction = static_cast<Reduction>(byte);
    EXPECT_EQ(supports(model.element, reduction),
              std::ranges::count(model.reductions, reduction) == 1)
        << byte;
  }
}

TEST_P(EachElement, ReducesAsTheModelDoesOnEachInstructionSetAtAnyLengthAndAlignment) {
  for (const std::size_t bytes : {0, 1, 3, 8, 24, 32, 63, 64, 100, 255, 256, 257, 352, 511, 1111}) {
    for (const std::size_t skew : {0, 1, 4, 8, 16, 32, 40, 63}) {
      const Array before(model, random, bytes / model.size, skew);
      const Array operands(model, random, bytes / model.size, random() % 2 * (random() % 64));
      for (const Reduction reduction : model.reductions) {
        for (int set = 0; set <= int(widest_instruction_set()); ++set) {
          Array result = before;
          reduce_with(InstructionSet(set), model.element, reduction, result.data(),
                      operands.bytes());
          ASSERT_TRUE(follows(model, reduction, before, operands, result)) << set << " " << skew;
        }
        Array result = before;
        reduce(model.element, reduction, result.data(), operands.bytes());
        ASSERT_TRUE(follows(model, reduction, before, operands, result)) << skew;
      }
    }
  }
}

class EachWord : public EachElement {};

TEST_P(EachWord, ReducesAtomicallyAsTheModelDoes) {
  for (const Reduction reduction : model.reductions) {
    const Array before(model, random, 100, 0);
    const Array operands(model, random, 100, 3);
    const std::byte* const given = reduction == Reduction::no_op ? nullptr : &operands.bytes()[0];
    const std::size_t size = before.bytes().size();

    Array result = before;
    reduce_atomically(model.element, reduction, result.data(), given, size, nullptr);
    EXPECT_TRUE(follows(model, reduction, before, operands, result));

    result = before;
    Array fetched(model, random, 100, 5);
    reduce_atomically(model.element, reduction, result.data(), given, size, fetched.data());
    EXPECT_TRUE(follows(model, reduction, before, operands, result));
    EXPECT_TRUE(std::ranges::equal(fetched.bytes(), before.bytes()) && fetched.has_its_guards());

    result = before;
    Array both = operands;
    reduce_atomically(model.element, reduction, result.data(), both.data(), size, both.data());
    EXPECT_TRUE(follows(model, reduction, before, operands, result));
    EXPECT_TRUE(std::ranges::equal(both.bytes(), before.bytes()));
  }
}

std::vector<ElementModel> every_word() {
  std::vector<ElementModel> models = every_element();
  std::erase_if(models, [](const ElementModel& model) { return model.size > 8; });
  return models;
}

constexpr auto by_name = [](const auto& test) { return test.param.name; };
INSTANTIATE_TEST_SUITE_P(Reductions, EachElement, testing::ValuesIn(every_element()), by_name);
INSTANTIATE_TEST_SUITE_P(Reductions, EachWord, testing::ValuesIn(every_word()), by_name);

TEST(Reductions, TheModelCoversEveryElementAndNoOtherByteIsSupported) {
  std::set<Element> modelled;
  for (const ElementModel& model : every_element()) modelled.insert(model.element);
  EXPECT_EQ(modelled.size(), element_count);
  for (std::size_t element = element_count; element < 256; ++element) {
    EXPECT_EQ(size_of(Element(element)), 1U);
    EXPECT_FALSE(is_integer(Element(element)));
    for (unsigned reduction = 0; reduction < 256; ++reduction) {
      ASSERT_FALSE(supports(Element(element), Reduction(reduction)));
    }
  }
}

TEST(Reductions, LocatedOnesCombineAndAreNotLogical) {
  using enum Reduction;
  for (std::size_t number = 0; number < reduction_count; ++number) {
    const auto reduction = Reduction(number);
    EXPECT_EQ(combines(reduction), reduction < replace || reduction >= min_loc);
    EXPECT_EQ(is_logical(reduction),
              reduction == logical_and || reduction == logical_or || reduction == logical_xor);
  }
}

TEST(Reductions, LeaveThePaddingOfAPairAlone) {
  std::array<std::byte, sizeof(Located<double>)> target;
  target.fill(std::byte{0x3f});
  const Located<double> operand{-1, 7};
  reduce(Element::located_f64, Reduction::min_loc, target.data(),
         std::as_bytes(std::span(&operand, 1)));
  EXPECT_EQ(read<Located<double>>(target.data()), operand);
  for (std::size_t at = sizeof(double) + sizeof(int); at < target.size(); ++at) {
    EXPECT_EQ(target[at], std::byte{0x3f});
  }
}

TEST(Reductions, CompareSwapStoresOnlyOnAMatchAndFetchesEitherWay) {
  for (const std::size_t size : {1, 2, 4, 8}) {
    using Buffer = std::array<std::byte, 17>;
    const auto filled = [](std::size_t count, int value) {
      Buffer bytes{};
      std::fill_n(bytes.begin(), count, std::byte(value));
      return bytes;
    };
    alignas(8) Buffer target = filled(size, 1);
    Buffer operands = filled(2 * size, 2);
    std::fill_n(operands.begin(), size - 1, std::byte{1});
    Buffer before{};

    compare_swap_atomically(size, target.data(), operands.data(), before.data());
    EXPECT_EQ(target, filled(size, 1));
    EXPECT_EQ(before, filled(size, 1));

    operands[size - 1] = std::byte{1};
    before = {};
    compare_swap_atomically(size, target.data(), operands.data(), before.data());
    EXPECT_EQ(target, filled(size, 2));
    EXPECT_EQ(before, filled(size, 1));
  }
}

template <class T>
void expect_no_lost_update() {
  constexpr std::size_t each = 20'000;
  alignas(8) T counter = 0;
  std::vector<T> tickets(3 * each);
  {
    std::vector<std::jthread> threads;
    for (std::size_t first = 0; first < tickets.size(); first += each) {
      threads.emplace_back([&counter, mine = std::span(tickets).subspan(first, each)] {
        const T one = 1;
        for (T& ticket : mine) {
          reduce_atomically(detail::element_of<T>(), Reduction::sum,
                            reinterpret_cast<std::byte*>(&counter),
                            reinterpret_cast<const std::byte*>(&one), sizeof(T),
                            reinterpret_cast<std::byte*>(&ticket));
        }
      });
    }
  }
  EXPECT_EQ(counter, T(tickets.size()));
  std::ranges::sort(tickets);
  EXPECT_EQ(std::ranges::adjacent_find(tickets), tickets.end());
}

TEST(Reductions, ThreadsThatAddToOneIntegerLoseNoUpdate) { expect_no_lost_update<std::uint16_t>(); }
TEST(Reductions, ThreadsThatAddToOneDoubleLoseNoUpdate) { expect_no_lost_update<double>(); }

}  // namespace
}  // namespace oriel::test
