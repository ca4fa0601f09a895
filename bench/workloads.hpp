// The work that is timed, on Oriel. `programs/mpi_peer.cpp` has the same in MPI.
#pragma once

#include <cstddef>
#include <oriel/oriel.hpp>
#include <span>
#include <utility>
#include <vector>

#include "bench/fixture.hpp"

namespace oriel::bench {

inline namespace workloads {

/// The buffer's words, cut into equal pieces.
class Pieces {
 public:
  Pieces(Fixture& fixture, std::size_t bytes)
      : words_(fixture.buffers->words), length_(bytes / sizeof(Word)) {}

  [[nodiscard]] std::size_t start(std::size_t piece) const { return piece * length_; }
  std::span<Word> operator[](std::size_t piece) const {
    return words_.subspan(start(piece), length_);
  }

 private:
  std::span<Word> words_;
  std::size_t length_;
};

/// `count` puts of one buffer to consecutive places, then a flush.
inline auto put(Fixture& fixture, std::size_t bytes, std::size_t count = 1) {
  return Workload{Actors::origin_alone,
                  [all = fixture.words.lock_all(), pieces = Pieces(fixture, bytes), count] {
                    for (std::size_t i = 0; i < count; ++i) {
                      all[target].put_async(pieces.start(i), pieces[0]);
                    }
                    all[target].flush();
                  }};
}

/// `count` gets from consecutive places, then a flush.
inline auto get(Fixture& fixture, std::size_t bytes, std::size_t count = 1) {
  return Workload{Actors::origin_alone,
                  [all = fixture.words.lock_all(), pieces = Pieces(fixture, bytes), count] {
                    for (std::size_t i = 0; i < count; ++i) {
                      all[target].get_async(pieces.start(i), pieces[i]);
                    }
                    all[target].flush();
                  }};
}

/// One fetch-and-add, then a flush.
inline auto fetch_add(Fixture& fixture) {
  return Workload{Actors::origin_alone,
                  [all = fixture.words.lock_all(), &before = fixture.buffers->words[0]] {
                    all[target].fetch_op_async(0, 1, before, Reduction::sum);
                    all[target].flush();
                  }};
}

/// A sum into the whole window of doubles, then a flush.
inline auto accumulate(Fixture& fixture) {
  return Workload{Actors::origin_alone,
                  [all = fixture.doubles.lock_all(), &operands = fixture.buffers->doubles] {
                    all[target].accumulate_async(0, operands, Reduction::sum);
                    all[target].flush();
                  }};
}

/// An exclusive epoch that writes one word.
inline auto lock_put_unlock(Fixture& fixture) {
  return Workload{Actors::origin_alone,
                  [&window = fixture.words, word = Pieces(fixture, sizeof(Word))[0]] {
                    auto epoch = window.lock(target, Lock::exclusive);
                    epoch.put_async(0, word);
                    epoch.unlock();
                  }};
}

/// A message to the target, and one as long in reply.
inline auto round_trip(Fixture& fixture, std::size_t bytes) {
  return Workload{Actors::both_ranks,
                  [&world = fixture.world, message = Pieces(fixture, bytes)[0]] {
                    if (world.rank() == origin) {
                      world.send(target, 0, message);
                      world.receive(target, 0, message);
                    } else {
                      world.receive(origin, 0, message);
                      world.send(origin, 0, message);
                    }
                  }};
}

/// The target posts `count` receives with distinct tags and says so; the origin then sends to each.
inline auto messages(Fixture& fixture, std::size_t bytes, std::size_t count,
                     Order order = Order::as_posted) {
  auto step = [&world = fixture.world, pieces = Pieces(fixture, bytes), count, order,
               requests = std::vector<Request>(count)]() mutable {
    constexpr Tag ready = 0;
    if (world.rank() == origin) {
      world.receive(target, ready, {});
      for (std::size_t i = 0; i < count; ++i) {
        const Tag tag = order == Order::reversed ? count - 1 - i : i;
        requests[i] = world.send_async(target, tag, pieces[i]);
      }
    } else {
      for (std::size_t i = 0; i < count; ++i) {
        requests[i] = world.receive_async(origin, i, pieces[i]);
      }
      world.send(origin, ready, {});
    }
    for (Request& request : requests) request.wait();
  };
  return Workload{Actors::both_ranks, std::move(step)};
}

}  // namespace workloads
}  // namespace oriel::bench
