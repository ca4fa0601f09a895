// Ranks are killed, and must see what they saw before.
#include <numeric>
#include <random>

#include "incarnations.hpp"

namespace oriel::test {
namespace {

using namespace std::chrono_literals;

/// Rank 0 takes the others' messages in every way whose outcome depends on timing, and writes down
/// what it sees. Each message holds its sender's count, so none may come twice or be missed.
class Witness {
 public:
  static constexpr Word ways = 10;

  explicit Witness(Node& node) : node_(node), counts_(node.world().size()) {}

  void take_two(Word way) {
    std::array<Word, 2> words{};
    const auto post = [&](int index, Rank source = any_source) {
      return world_.receive_async(source, any_tag, std::span(&words[index], 1));
    };
    const auto take = [&] {
      const Status status = world_.receive(any_source, any_tag, std::span(words).first(1));
      enter(status, words[0]);
    };
    Status status;
    std::array<Request, 2> requests;
    std::array<Status, 2> statuses;
    switch (way % ways) {
      case 0:
        for (int left = 2; left > 0; --left) {
          while (world_.try_probe(any_source, any_tag, status)) ++misses_;
          EXPECT_EQ(world_.receive(any_source, any_tag, std::span(words).first(1)).source,
                    status.source);
          enter(status, words[0]);
        }
        return;
      case 1:
        requests = {post(0), post(1)};
        while (!test_all(requests, statuses)) ++misses_;
        break;
      case 2:
        requests = {post(0), post(1)};
        for (int left = 2; left > 0; --left) {
          const IndexedStatus completion = wait_any(requests);
          statuses[completion.index] = completion.status;
          seen_ << 'i' << completion.index;
        }
        break;
      case 3:
        for (requests[0] = post(0); requests[0].cancel(); requests[0] = post(0)) miss();
        while (requests[0].try_wait(status)) ++misses_;
        enter(status, words[0]);
        return take();
      case 4:
        while (error_of(take_briefly(words[0]))) ++misses_;
        return take();
      case 5: {
        Message message;
        while (world_.try_matched_probe(any_source, any_tag, message)) ++misses_;
        std::memcpy(words.data(), message.bytes().data(), sizeof(Word));
        statuses[0] = message.status();
        statuses[1] = world_.matched_probe(any_source, any_tag).receive(std::span(&words[1], 1));
        break;
      }
      case 6:
        return take_from_queue(words);
      case 7:
        requests = {post(0), post(1)};
        while (!requests[1].test(20us).has_value()) ++misses_;
        statuses[0] = requests[0].wait();
        return enter_unordered(words);
      case 8:
        for (int left = 2; left > 0; ++misses_) {
          requests[0] = post(0);
          if (error_of([&] { status = wait_any(requests, 0s).status; }) && !requests[0].active())
            continue;
          enter(requests[0].active() ? requests[0].wait() : status, words[0]);
          --left;
        }
        return;
      default:
        take();
        return take();
    }
    for (const int index : {0, 1}) enter(statuses[index], words[index]);
  }

  std::string testimony() const { return seen_.str(); }

 private:
  static bool error_of(const std::function<void()>& call) {
    return fails_with(Errc::timed_out, "", call);
  }
  std::function<void()> take_briefly(Word& word) {
    return [this, &word] {
      const Status status = world_.receive(any_source, any_tag, std::span(&word, 1), 5us);
      enter(status, word);
    };
  }

  void take_from_queue(std::array<Word, 2>& words) {
    CompletionQueue queue(node_);
    const auto add = [&](Word index) {
      queue.add(world_.receive_async(any_source, any_tag, std::span(&words[index], 1)), index);
    };
    add(0);
    for (add(1); queue.cancel(1); add(1)) miss();
    queue.add(world_.receive_async(0, 0, {}), 2);
    std::array<Completed, 2> completed;
    for (std::size_t left = 2; left > 0; ++misses_) {
      const std::size_t count = queue.poll(completed);
      if (count != 0) seen_ << 'q' << count << completed[0].context;
      left -= count;
    }
    enter_unordered(words);
  }

  void miss() {
    EXPECT_FALSE(node_.poll());
    ++misses_;
  }
  void enter(const Status& status, Word word) {
    EXPECT_EQ(word, (Word(status.source) << 32) + counts_[status.source]++);
    seen_ << ' ' << status.source << '/' << std::exchange(misses_, 0);
  }
  void enter_unordered(const std::array<Word, 2>& words) {
    for (const Word word : words) enter({static_cast<Rank>(word >> 32)}, word);
  }

  Node& node_;
  Group& world_ = node_.world();
  std::vector<Word> counts_;
  Word misses_ = 0;
  std::ostringstream seen_;
};

TEST(Replay, GivesEveryOutcomeAgain) {
  constexpr Word each = 10 * Witness::ways;
  Node node;
  Group& world = node.world();
  if (world.rank() != 0) {
    std::random_device random;
    for (Word count = 0; count < each; ++count) {
      std::this_thread::sleep_for(std::chrono::microseconds(random() % 400));
      send_word(world, 0, count % 3, (Word(world.rank()) << 32) + count);
    }
    return wait_for(world, 0);
  }
  Witness witness(node);
  for (Word way = 0; way < each * (world.size() - 1) / 2; ++way) {
    witness.take_two(way);
    if (way == each / 2) die_in(1, 0);
  }
  notify(world, 1);
  expect_as_before(witness.testimony());
  die_in(0, 0);
  for (Rank rank = 2; rank < world.size(); ++rank) notify(world, rank);
}

// Ranks 1 and 2 die together, and rank 1 again as it replays, with large messages under way.
TEST(Replay, DeliversEveryMessageOnceInGroupsAndCollectives) {
  Node node;
  Group& world = node.world();
  const Rank me = world.rank();
  Group reversed = world.split(0, -me);
  for (Word round = 0; round < 12; ++round) {
    Group half = world.split(static_cast<int>((me + round) % 2));
    const std::size_t size =
        std::array{std::size_t{0}, eager_limit, rendezvous_size, mebibyte}[round % 4];
    const Rank next = (reversed.rank() + 1) % world.size();
    const Rank previous = (reversed.rank() + world.size() - 1) % world.size();
    Bytes large(size);
    Request arrival = reversed.receive_async(any_source, round, large);
    const Bytes sent = pattern(size, round + me);
    Request departure = round % 3 == 0 ? reversed.send_synchronous_async(next, round, sent)
                                       : reversed.send_async(next, round, sent);
    if (round == 7 && incarnation() == 0 && (me == 1 || me == 2)) {
      raise_flag("dying-" + std::to_string(me));
      await_flag("dying-" + std::to_string(3 - me));
      std::raise(SIGKILL);
    }
    if (round == 3) die_in(1, 1);
    if (round == 11) die_in(0, 0);
    EXPECT_TRUE(describes(arrival.wait(), previous, round, size));
    EXPECT_TRUE(same(large, pattern(size, round + reversed.job_rank(previous))));
    departure.wait();

    std::vector<Rank> all(half.size());
    half.allgather(std::span(&me, 1), all);
    for (Rank rank = 0; rank < half.size(); ++rank) EXPECT_EQ(all[rank], half.job_rank(rank));
    EXPECT_EQ(world.allreduce(round, Reduction::sum), round * world.size());
  }
  world.barrier();
  Status stray;
  EXPECT_EQ(reversed.try_probe(any_source, any_tag, stray), Errc::would_block);
  EXPECT_EQ(incarnation(), (std::array{1, 2, 1, 0}[me]));
}

TEST(Replay, NeedsNoCallFromARankThatComputesOrHasFinished) {
  Node node;
  Group& world = node.world();
  const std::array<Word, 4> spread{1, 0, 2, 0};
  const Layout evens = Layout::strided<Word>(2, 1, 2);
  if (world.rank() != 0) {
    world.send(0, 0, spread, evens);
    world.send(0, 1, spread);
    if (world.rank() == 1) await_flag("recovered");
    return;
  }
  for (Rank rank = 1; rank < world.size(); ++rank) {
    std::array<Word, 4> words{};
    world.receive(rank, 0, words, evens);
    EXPECT_EQ(words, spread);
    EXPECT_ERROR_NAMING(truncated, "a buffer of 8",
                        world.receive(rank, 1, std::span(words).first(1)));
  }
  die_in(0, 0);
  raise_flag("recovered");
}

TEST(Replay, BringsBackARankThatWaitsForTheOthersToLeave) {
  Node node;
  node.world().barrier();
  if (node.world().rank() != 0) return await_flag("back");
  if (incarnation() != 0) return raise_flag("back");
  std::thread([] {
    std::this_thread::sleep_for(20ms);
    kill(getpid(), SIGKILL);
  }).detach();
}

TEST(Replay, GetsThroughThousandsOfLargeMessagesThatBothRanksSendAgain) {
  Node node;
  Group& world = node.world();
  Bytes bytes(eager_limit + 1);
  for (int left = 5000; left > 0; --left) {
    world.send(1 - world.rank(), 0, bytes);
    world.receive(1 - world.rank(), 0, bytes);
  }
  if (incarnation() != 0) return;
  raise_flag("dying-" + std::to_string(world.rank()));
  await_flag("dying-" + std::to_string(1 - world.rank()));
  std::raise(SIGKILL);
}

TEST(Replay, ThrottlesASenderThatIsFarAhead) {
  Node node;
  Bytes bytes(eager_limit + 1);
  for (int sent = 0; sent < 4200; ++sent) {
    if (node.world().rank() == 0) {
      if (sent == 4096) raise_flag("ahead");
      node.world().send(1, 0, bytes);
      ASSERT_TRUE(sent <= 4096 || exists(job_file("receiving"))) << "only the rejoin lets one pass";
    } else {
      if (sent == 0) {
        await_flag("ahead");
        std::this_thread::sleep_for(briefly);
        die_in(0, 1);
        raise_flag("receiving");
      }
      node.world().receive(0, 0, bytes);
    }
  }
}

// Rank 2's message comes first, but a replay would hear from rank 1 first.
TEST(Replay, GivesTheReceiveWhatItsProbeHadSeenAcrossACheckpoint) {
  Node node;
  Group& world = node.world();
  const bool is_restored = node.restore().has_value();
  if (world.rank() == 1) await_flag("probed");
  if (world.rank() != 0) return notify(world, 0);
  if (!is_restored) {
    EXPECT_EQ(world.probe(any_source, any_tag).source, 2);
    raise_flag("probed");
    world.probe(1, any_tag);
    node.checkpoint({});
  } else {
    std::this_thread::sleep_for(briefly);
  }
  EXPECT_EQ(world.receive(any_source, any_tag, {}).source, 2);
  die_in(0, 0);
}

TEST(Replay, KeepsARunOfMissesSmall) {
  Node node;
  Status status;
  for (int left = 200'000; left > 0; --left)
    ASSERT_TRUE(node.world().try_probe(any_source, 0, status));
  node.world().barrier();
  die_in(0, 0);
  for (const auto& file :
       std::filesystem::directory_iterator(logs_of(launched_rank()) / "events")) {
    EXPECT_EQ(file.path().filename(), "0000000000000000.log");
    EXPECT_EQ(file.file_size(), 64 * kibibyte);
  }
}

TEST(Replay, LetsAnotherThreadSend) {
  constexpr Word count = 500;
  Node node;
  Group& world = node.world();
  std::jthread sender([&] {
    for (Word word = 0; word < count; ++word) {
      world.send_synchronous((world.rank() + 1) % world.size(), 0, std::span(&word, 1));
    }
  });
  for (Word word = 0; word < count; ++word) {
    EXPECT_EQ(receive_word(world, any_source, 0), word);
    if (word == count / 2) die_in(0, 1);
  }
}

}  // namespace
}  // namespace oriel::test
