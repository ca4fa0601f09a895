// The work that is timed, written once for every interface. Each function takes a `Fixture`.
#pragma once

#include <array>
#include <cstddef>
#include <oriel/types.hpp>
#include <random>
#include <utility>
#include <vector>

#include "bench/fixture.hpp"
#include "bench/workload.hpp"

namespace oriel::bench::workloads {

/// A buffer, cut into equal pieces.
class Pieces {
 public:
  Pieces(Pages& buffer, std::size_t bytes) : words_(buffer.all()), length_(bytes / sizeof(Word)) {}

  [[nodiscard]] std::size_t start(std::size_t piece) const { return piece * length_; }
  Words operator[](std::size_t piece) const { return words_.subspan(start(piece), length_); }

 private:
  Words words_;
  std::size_t length_;
};

// Passive target.

/// `operate(part)` on the target's part and then a flush, under a lock that outlasts the steps.
auto flushed(auto& fixture, auto operate) {
  return Workload{Actors::origin_alone,
                  [all = fixture.window.lock_all(), operate = std::move(operate)] {
                    const auto part = all[target];
                    operate(part);
                    part.flush();
                  }};
}

/// `count` puts of one buffer to consecutive places.
auto put(auto& fixture, std::size_t bytes, std::size_t count) {
  return flushed(fixture, [pieces = Pieces(fixture.buffer, bytes), count](const auto& part) {
    for (std::size_t i = 0; i < count; ++i) part.put_async(pieces.start(i), pieces[0]);
  });
}
auto put(auto& fixture, std::size_t bytes) {
  return flushed(fixture, [values = fixture.buffer.first(bytes)](const auto& part) {
    part.put_async(0, values);
  });
}

/// `count` gets from consecutive places.
auto get(auto& fixture, std::size_t bytes, std::size_t count) {
  return flushed(fixture, [pieces = Pieces(fixture.buffer, bytes), count](const auto& part) {
    for (std::size_t i = 0; i < count; ++i) part.get_async(pieces.start(i), pieces[i]);
  });
}
auto get(auto& fixture, std::size_t bytes) {
  return flushed(fixture, [values = fixture.buffer.first(bytes)](const auto& part) {
    part.get_async(0, values);
  });
}

auto accumulate(auto& fixture, std::size_t bytes) {
  return flushed(fixture, [operands = fixture.buffer.first(bytes)](const auto& part) {
    part.accumulate_async(0, operands, Reduction::sum);
  });
}

/// Operands that outlast any flush.
inline constexpr Word zero = 0;
inline constexpr Word one = 1;

auto fetch_add(auto& fixture) {
  return flushed(fixture, [before = fixture.buffer.all().data()](const auto& part) {
    part.fetch_op_async(0, one, *before, Reduction::sum);
  });
}

auto compare_swap(auto& fixture) {
  return flushed(fixture, [before = fixture.buffer.all().data()](const auto& part) {
    part.compare_swap_async(0, zero, one, *before);
  });
}

/// A batch of `operate(part, index, word)`, at random indices within the window's first 256 KiB.
auto scattered(auto& fixture, auto operate) {
  std::array<std::size_t, batch> indices{};
  std::mt19937 random;  // with a fixed seed, so that every run has the same indices
  for (std::size_t& index : indices) index = random() % (256 * kibibyte / sizeof(Word));
  return flushed(fixture, [indices, words = fixture.buffer.all(), operate](const auto& part) {
    for (std::size_t i = 0; i < batch; ++i) operate(part, indices[i], words.subspan(i, 1));
  });
}
auto scattered_puts(auto& fixture) {
  return scattered(fixture, [](const auto& part, std::size_t index, Words word) {
    part.put_async(index, word);
  });
}
auto scattered_gets(auto& fixture) {
  return scattered(fixture, [](const auto& part, std::size_t index, Words word) {
    part.get_async(index, word);
  });
}
auto scattered_adds(auto& fixture) {
  return scattered(fixture, [](const auto& part, std::size_t index, Words word) {
    part.accumulate_async(index, word, Reduction::sum);
  });
}

/// Contiguous words go to a `shape` in the window, or come from one.
auto strided_put(auto& fixture, Strided shape) {
  auto operate = [values = fixture.buffer.first(shape.bytes()),
                  layout = fixture.make_layout(shape)](const auto& part) {
    part.put_async({0, layout}, values);
  };
  return flushed(fixture, std::move(operate));
}
auto strided_get(auto& fixture, Strided shape) {
  auto operate = [values = fixture.buffer.first(shape.bytes()),
                  layout = fixture.make_layout(shape)](const auto& part) {
    part.get_async({0, layout}, values);
  };
  return flushed(fixture, std::move(operate));
}

/// An exclusive epoch that writes one word.
auto lock_put_unlock(auto& fixture) {
  return Workload{Actors::origin_alone,
                  [&window = fixture.window, word = fixture.buffer.first(sizeof(Word))] {
                    auto epoch = window.lock(target, Lock::exclusive);
                    epoch.put_async(0, word);
                    epoch.unlock();
                  }};
}

// Active target: each rank writes one word to the other.

auto put_and_fence(auto& fixture) {
  auto step = [epoch = fixture.window.fence(), other = fixture.other_rank(),
               word = fixture.buffer.first(sizeof(Word))]() mutable {
    epoch[other].put_async(0, word);
    epoch.fence();
  };
  return Workload{Actors::both_ranks, std::move(step)};
}

auto post_start_put(auto& fixture) {
  auto step = [&window = fixture.window, others = std::array{fixture.other_rank()},
               word = fixture.buffer.first(sizeof(Word))] {
    auto exposure = window.post(others);
    auto access = window.start(others);
    access[others.front()].put_async(0, word);
    access.complete();
    exposure.wait();
  };
  return Workload{Actors::both_ranks, step};
}

// Messages.

/// `message` to the target, and as much in reply.
auto round_trip_of(auto& fixture, Words message, auto... layout) {
  auto step = [&world = fixture.world, message, ... layout = std::move(layout)] {
    if (world.rank() == origin) {
      world.send(target, 0, message, layout...);
      world.receive(target, 0, message, layout...);
    } else {
      world.receive(origin, 0, message, layout...);
      world.send(origin, 0, message, layout...);
    }
  };
  return Workload{Actors::both_ranks, std::move(step)};
}
auto round_trip(auto& fixture, std::size_t bytes) {
  return round_trip_of(fixture, fixture.buffer.first(bytes));
}
auto strided_round_trip(auto& fixture, Strided shape) {
  return round_trip_of(fixture, fixture.buffer.all(), fixture.make_layout(shape));
}

/// Both ranks send at once, each with its receive posted.
auto exchange(auto& fixture, std::size_t bytes) {
  auto step = [&world = fixture.world, other = fixture.other_rank(),
               outgoing = fixture.buffer.first(bytes),
               incoming = fixture.second_buffer.first(bytes)] {
    auto arrival = world.receive_async(other, 0, incoming);
    world.send(other, 0, outgoing);
    arrival.wait();
  };
  return Workload{Actors::both_ranks, step};
}

/// The target posts `count` receives with distinct tags and says so; the origin then sends to each.
template <class Fixture>
auto posted_messages(Fixture& fixture, std::size_t bytes, std::size_t count,
                     Order order = Order::as_posted) {
  auto step = [&world = fixture.world, pieces = Pieces(fixture.buffer, bytes), count, order,
               requests = std::vector<typename Fixture::Request>(count)]() mutable {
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
    for (auto& request : requests) request.wait();
  };
  return Workload{Actors::both_ranks, std::move(step)};
}

/// A batch of one-word messages arrives before any receive, and is then received from any source.
auto unexpected_messages(auto& fixture) {
  auto step = [&world = fixture.world, word = fixture.buffer.first(sizeof(Word))] {
    constexpr Tag done = batch;
    if (world.rank() == origin) {
      for (Tag tag = 0; tag < batch; ++tag) world.send(target, tag, word);
      world.send(target, done, word);
      world.receive(target, done, word);
    } else {
      world.receive(origin, done, word);  // messages keep their order, so the batch is here
      for (Tag tag = 0; tag < batch; ++tag) world.receive(any_source, tag, word);
      world.send(origin, done, word);
    }
  };
  return Workload{Actors::both_ranks, step};
}

// Collectives.

auto make_and_free_window(auto& fixture, std::size_t bytes) {
  return Workload{Actors::both_ranks, [&fixture, memory = fixture.second_buffer.first(bytes)] {
                    fixture.make_window(fixture.world, fixture.settings.flavour, memory);
                  }};
}

auto barrier(auto& fixture) {
  return Workload{Actors::both_ranks, [&world = fixture.world] { world.barrier(); }};
}

auto allreduce(auto& fixture, std::size_t bytes) {
  return Workload{Actors::both_ranks,
                  [&world = fixture.world, values = fixture.buffer.first(bytes)] {
                    world.allreduce(values, Reduction::sum);
                  }};
}

auto broadcast(auto& fixture, std::size_t bytes) {
  return Workload{Actors::both_ranks, [&world = fixture.world, data = fixture.buffer.first(bytes)] {
                    world.broadcast(origin, data);
                  }};
}

/// Each rank gives `bytes`.
auto allgather(auto& fixture, std::size_t bytes) {
  return Workload{Actors::both_ranks,
                  [&world = fixture.world, mine = fixture.buffer.first(bytes),
                   all = fixture.second_buffer.first(2 * bytes)] { world.allgather(mine, all); }};
}

}  // namespace oriel::bench::workloads
