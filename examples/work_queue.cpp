// Counts the primes below a limit, and shows how the ranks shared the work:
//
//   oriel run -n 4 -- work_queue 1000000
//
// The queue is a counter in rank 0's window. A rank that is free claims the next batch of numbers
// with one atomic, so faster ranks take more. Nobody hands work out: rank 0 computes like the rest.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <oriel/oriel.hpp>
#include <span>
#include <string_view>

#include "arguments.hpp"

namespace {

constexpr std::string_view usage =
    "usage: work_queue LIMIT\n"
    "Counts the primes below LIMIT, which is from 0 to 1000000000000.\n";

using Count = std::uint64_t;
constexpr Count batch_size = 1000;

// The places in rank 0's part of the window.
constexpr std::size_t next_number = 0;
constexpr std::size_t primes_found = 1;
constexpr std::size_t batches_done = 2;  // and onwards, one for each rank

bool is_prime(Count number) {
  for (Count divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return false;
  }
  return number >= 2;
}

Count primes_between(Count first, Count end) {
  Count primes = 0;
  for (Count number = first; number < end; ++number) primes += is_prime(number) ? 1 : 0;
  return primes;
}

void work(oriel::Window<Count>& window, oriel::Rank me, Count limit) {
  auto queue = window.lock(0, oriel::Lock::shared);  // atomics need no more than that
  for (;;) {
    const Count first = queue.fetch_add(next_number, batch_size);
    if (first >= limit) break;
    const Count primes = primes_between(first, std::min(first + batch_size, limit));
    queue.accumulate(primes_found, primes, oriel::Reduction::sum);
    queue.accumulate(batches_done + me, 1, oriel::Reduction::sum);
  }
  queue.unlock();
}

void print(std::span<const Count> results, Count limit) {
  std::cout << results[primes_found] << " primes below " << limit << '\n';
  for (oriel::Rank rank = 0; const Count batches : results.subspan(batches_done)) {
    std::cout << "batches on rank " << rank++ << ": " << batches << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) try {
  oriel::Node node;
  oriel::Group& world = node.world();
  const bool is_first = world.rank() == 0;

  const auto limit = number_in(argc == 2 ? argv[1] : "", 0, 1'000'000'000'000);
  if (!limit) {
    if (is_first) std::cerr << usage;
    return EXIT_FAILURE;
  }

  auto window = oriel::Window<Count>::allocate(world, is_first ? batches_done + world.size() : 0);
  work(window, world.rank(), *limit);
  world.barrier();  // every rank has unlocked, so all results are in
  if (is_first) print(window.local(), *limit);
} catch (const std::exception& error) {
  std::cerr << "work_queue: " << error.what() << '\n';
  return EXIT_FAILURE;
}
