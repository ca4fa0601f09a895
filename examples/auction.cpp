// A manager sells lots to whichever worker asks first, while the ranks are killed again and again:
//
//   oriel run -n 4 --recover -- auction 10000 500 3 1
//
// Each price depends on who has bought every earlier lot, so no two runs end alike. A restarted
// rank that saw the requests in another order would have other books than those that it had told
// the workers of. Nothing here deals with a restart, except that the books go into checkpoints.

#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <exception>
#include <iostream>
#include <oriel/oriel.hpp>
#include <random>
#include <span>
#include <string_view>
#include <vector>

#include "arguments.hpp"

namespace {

constexpr std::string_view usage =
    "usage: auction LOTS [INTERVAL [KILLS SEED]]\n"
    "Each of two or more ranks takes a checkpoint after INTERVAL sales, unless that is 0, and is\n"
    "killed KILLS times, at points that SEED chooses.\n";

using Word = std::uint64_t;
constexpr oriel::Rank manager = 0;
constexpr oriel::Tag bid = 1;
constexpr oriel::Tag sold = 2;
constexpr oriel::Tag closed = 3;

Word mix(Word a, Word b) {
  const Word bits = (a ^ b) * 0x9e37'79b9'7f4a'7c15 + 1;
  return bits ^ bits >> 29;
}

/// A rank's whole state: its count of sales, the last price, and then an account for each rank.
class Books {
 public:
  explicit Books(oriel::Node& node) : node_(node), words_(2 + node.world().size()) {
    if (const auto saved = node.restore()) std::memcpy(words_.data(), saved->data(), saved->size());
  }

  [[nodiscard]] Word sales() const { return words_[0]; }
  [[nodiscard]] Word last_price() const { return words_[1]; }
  [[nodiscard]] std::span<const Word> accounts() const { return std::span(words_).subspan(2); }

  void enter(oriel::Rank buyer, Word price, Word interval) {
    words_[1] = price;
    words_[2 + buyer] = mix(words_[2 + buyer], price);
    if (++words_[0]; interval != 0 && sales() % interval == 0) node_.checkpoint(words_);
  }

 private:
  oriel::Node& node_;
  std::vector<Word> words_;
};

/// Has the kernel send SIGKILL a moment after a chosen step, so that it may come inside any call.
class KillTimer {
 public:
  KillTimer(Word kills, Word seed, Word most_steps) {
    const Word life = number_in(variable("ORIEL_RESTARTS"), 0, kills).value_or(kills);
    const Word rank = number_in(variable("ORIEL_RANK"), 0, 1 << 20).value_or(0);
    std::mt19937_64 random(mix(mix(mix(0, seed), rank), life));
    const bool is_at_start = random() % 16 == 0;
    is_armed_ = life < kills;
    steps_left_ = is_at_start ? 1 : 2 + random() % (most_steps + 1);
    delay_ns_ = 1 + static_cast<long>(random() % (is_at_start ? 10'000'000 : 50'000));
    step();
  }

  void step() {
    if (!is_armed_ || --steps_left_ != 0) return;
    sigevent event{};
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = SIGKILL;
    timer_t timer{};
    const itimerspec when{{}, {0, delay_ns_}};
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    timer_settime(timer, 0, &when, nullptr);
  }
  void kill_if_still_armed() const {
    if (is_armed_) kill(getpid(), SIGKILL);
  }

 private:
  static std::string_view variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
  }

  bool is_armed_;
  Word steps_left_;
  long delay_ns_;
};

void sell(oriel::Group& world, Books& books, Word lots, Word interval, KillTimer& kill_timer) {
  for (Word offer = 0; books.sales() < lots; kill_timer.step()) {
    const oriel::Rank buyer = world.receive(oriel::any_source, bid, std::span(&offer, 1)).source;
    const Word price = mix(mix(books.last_price(), buyer), offer);
    world.send(buyer, sold, std::span(&price, 1));
    books.enter(buyer, price, interval);
  }
  for (Word offer = 0, left = world.size() - 1; left > 0; --left) {
    world.reply(world.receive(oriel::any_source, bid, std::span(&offer, 1)), closed, {});
  }
}

void buy(oriel::Group& world, Books& books, Word interval, KillTimer& kill_timer) {
  for (Word price = 0;; kill_timer.step()) {
    const Word offer = books.accounts()[world.rank()];
    world.send(manager, bid, std::span(&offer, 1));
    if (world.receive(manager, oriel::any_tag, std::span(&price, 1)).tag == closed) return;
    books.enter(world.rank(), price, interval);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const auto argument = [&](int index) {
    return number_in(index < argc ? argv[index] : "0", 0, 1'000'000'000);
  };
  const auto lots = argument(1), interval = argument(2), kills = argument(3), seed = argument(4);
  const bool is_sound = argc >= 2 && argc <= 5 && lots && interval && kills && seed;
  KillTimer kill_timer(is_sound ? *kills : 0, seed.value_or(0), lots.value_or(0) / 4);

  oriel::Node node;
  oriel::Group& world = node.world();
  if (!is_sound || world.size() < 2) {
    if (world.rank() == manager) std::cerr << usage;
    return EXIT_FAILURE;
  }

  Books books(node);
  world.rank() == manager ? sell(world, books, *lots, *interval, kill_timer)
                          : buy(world, books, *interval, kill_timer);

  std::vector<Word> managers(books.accounts().begin(), books.accounts().end());
  world.broadcast(manager, managers);
  const bool agrees = managers[world.rank()] == books.accounts()[world.rank()];
  const Word bought =
      world.allreduce(world.rank() == manager ? 0 : books.sales(), oriel::Reduction::sum);
  const bool all_agree = world.allreduce(agrees, oriel::Reduction::logical_and) && bought == *lots;
  kill_timer.kill_if_still_armed();
  if (world.rank() == manager) {
    std::cout << bought << " lots were bought, and the books " << (all_agree ? "agree" : "differ")
              << '\n';
  }
  return all_agree ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << "auction: " << error.what() << '\n';
  return EXIT_FAILURE;
}
