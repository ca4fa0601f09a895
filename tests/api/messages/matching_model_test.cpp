// Seeded random sends and receives on two groups, compared with MPI's rule by linear search.
#include <algorithm>
#include <array>
#include <random>

#include "../harness.hpp"

namespace oriel::test {
namespace {

constexpr std::size_t largest = rendezvous_size;

enum class Sending { asynchronous, synchronous, strided };
enum class Receiving { posted, strided, blocking, probed, matched };

/// One message and the receive that must get it.
struct Pair {
  std::size_t group = 0;
  Tag tag = 0;
  std::size_t size = 0;
  Sending sending{};
  Word number = 0;

  Tag wanted_tag = 0;
  bool from_anyone = false;
  std::size_t room = 0;
  Receiving receiving{};
};

/// In the order of the receives. With one sender for each receiver, timing cannot change the pairs:
/// each receive gets the earliest message that fits it and that no earlier receive has taken.
std::vector<Pair> draw_pairs(Word seed, Word count) {
  std::mt19937_64 random(seed);
  const std::array<std::size_t, 4> scales{16, 2000, eager_limit + 500, largest};
  std::vector<Pair> waiting;
  waiting.reserve(count);
  for (Word number = 0; number < count; ++number) {
    waiting.push_back({random() % 2, random() % 6, random() % scales[random() % scales.size()],
                       static_cast<Sending>(random() % 3), number});
  }
  std::vector<Pair> pairs;
  while (!waiting.empty()) {
    const Pair example = waiting[random() % waiting.size()];
    const Tag wanted_tag = random() % 4 == 0 ? any_tag : example.tag;
    const auto earliest = std::ranges::find_if(waiting, [&](const Pair& message) {
      return message.group == example.group && (wanted_tag == any_tag || message.tag == wanted_tag);
    });
    Pair& pair = pairs.emplace_back(*earliest);
    waiting.erase(earliest);
    pair.wanted_tag = wanted_tag;
    pair.from_anyone = random() % 3 == 0;
    pair.room = random() % 8 == 0 ? pair.size / 2 : pair.size + random() % 2;
    pair.receiving = static_cast<Receiving>(random() % 5);
  }
  return pairs;
}

Layout even_bytes(std::size_t count) { return Layout::strided<std::uint8_t>(count, 1, 2); }

Bytes spread(const Bytes& bytes) {
  Bytes wide(2 * bytes.size());
  for (std::size_t i = 0; i < bytes.size(); ++i) wide[2 * i] = bytes[i];
  return wide;
}

class RandomMessages : public Job {
 protected:
  Request send(const Pair& pair, Bytes& buffer) {
    Group& group = *groups[pair.group];
    buffer = pattern(pair.size, scramble(me, pair.number));
    if (pair.sending == Sending::asynchronous) return group.send_async(next, pair.tag, buffer);
    if (pair.sending == Sending::synchronous) {
      return group.send_synchronous_async(next, pair.tag, buffer);
    }
    buffer = spread(buffer);
    return group.send_async(next, pair.tag, buffer, even_bytes(pair.size));
  }

  Request receive(const Pair& pair, Bytes& buffer) {
    Group& group = *groups[pair.group];
    const Rank source = pair.from_anyone ? any_source : previous;
    buffer.resize(pair.receiving == Receiving::strided ? 2 * pair.room : pair.room);
    if (pair.receiving == Receiving::strided) {
      return group.receive_async(source, pair.wanted_tag, buffer, even_bytes(pair.room));
    }
    if (pair.receiving == Receiving::matched) {
      return group.matched_probe(source, pair.wanted_tag).receive_async(buffer);
    }
    if (pair.receiving == Receiving::probed) {
      EXPECT_TRUE(describes(group.probe(source, pair.wanted_tag), previous, pair.tag, pair.size));
    }
    return group.receive_async(source, pair.wanted_tag, buffer);
  }

  void check(const Pair& pair, Request& request, const Bytes& buffer) {
    SCOPED_TRACE("message " + std::to_string(pair.number));
    Status status;
    const std::error_code outcome = retry([&] { return request.try_wait(status); });
    EXPECT_EQ(outcome, pair.room < pair.size ? Errc::truncated : no_error);
    EXPECT_TRUE(describes(status, previous, pair.tag, pair.size));
    Bytes expected = pattern(pair.size, scramble(previous, pair.number));
    expected.resize(pair.room);
    EXPECT_TRUE(same(buffer, pair.receiving == Receiving::strided ? spread(expected) : expected));
  }

  void compare_with_model(Word seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    constexpr Word count = 120;
    const std::vector<Pair> pairs = draw_pairs(seed, count);
    std::vector<Pair> by_number = pairs;
    std::ranges::sort(by_number, {}, &Pair::number);

    std::vector<Bytes> sent(count), received(count);
    std::vector<Request> sends, receives(count);
    for (Word i = 0; i < count; ++i) {
      // Every rank has sent as much as this one before it waits, so the ring cannot deadlock.
      const bool waits = pairs[i].receiving >= Receiving::blocking;
      const Word due = std::max(i / 2, waits ? pairs[i].number : 0);
      while (sends.size() <= due)
        sends.push_back(send(by_number[sends.size()], sent[sends.size()]));
      receives[i] = receive(pairs[i], received[i]);
      if (pairs[i].receiving == Receiving::blocking) check(pairs[i], receives[i], received[i]);
    }
    while (sends.size() < count) sends.push_back(send(by_number[sends.size()], sent[sends.size()]));
    for (Word i = 0; i < count; ++i) {
      if (receives[i].active()) check(pairs[i], receives[i], received[i]);
    }
    wait_all(sends);
  }

  Group duplicate = world.duplicate();
  std::array<Group*, 2> groups{&world, &duplicate};
};

TEST_F(RandomMessages, MatchAsTheModelDoes) {
  for (Word seed = 1; seed <= 3; ++seed) compare_with_model(seed);
}

}  // namespace
}  // namespace oriel::test
