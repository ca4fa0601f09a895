// `oriel bench --plain` in plain MPI: the work of `bench/workloads.hpp`, timed by the same code.
// It takes `--sizes` and `--window create`.
#include <mpi.h>

#include <cstring>
#include <memory>
#include <string_view>

#include "bench/figures.hpp"

namespace oriel::bench::peer {

struct World {
  [[nodiscard]] int rank() const noexcept { return own_rank; }
  static void barrier() { MPI_Barrier(MPI_COMM_WORLD); }
  static double allreduce(double value, Reduction /*max*/) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return value;
  }

  int own_rank = 0;
};

struct Fixture {
  explicit Fixture(Flavour flavour) {
    MPI_Comm_rank(MPI_COMM_WORLD, &world.own_rank);
    void* base = exposed.get();
    flavour == Flavour::created
        ? MPI_Win_create(base, sizeof(Pages), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window)
        : MPI_Win_allocate(sizeof(Pages), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    std::memset(base, 0, sizeof(Pages));
    World::barrier();
  }
  ~Fixture() { MPI_Win_free(&window); }

  [[nodiscard]] char* bytes() const noexcept { return reinterpret_cast<char*>(buffers.get()); }

  World world;
  std::unique_ptr<Pages> buffers = std::make_unique<Pages>();
  std::unique_ptr<Pages> exposed = std::make_unique<Pages>();
  MPI_Win window = MPI_WIN_NULL;
};

/// `operate(window)` and a flush, under a `lock_all` that lasts as long as the workload.
auto flushed(Fixture& fixture, auto operate) {
  MPI_Win_lock_all(0, fixture.window);
  const std::shared_ptr<MPI_Win> held(&fixture.window,
                                      [](MPI_Win* window) { MPI_Win_unlock_all(*window); });
  return Workload{Actors::origin_alone, [held, window = fixture.window, operate] {
                    operate(window);
                    MPI_Win_flush(target, window);
                  }};
}

auto put(Fixture& fixture, std::size_t bytes, std::size_t puts = 1) {
  return flushed(fixture,
                 [from = fixture.bytes(), size = int(bytes), count = int(puts)](MPI_Win window) {
                   for (int i = 0; i < count; ++i)
                     MPI_Put(from, size, MPI_BYTE, target, i * size, size, MPI_BYTE, window);
                 });
}

auto get(Fixture& fixture, int size) {
  return flushed(fixture, [to = fixture.bytes(), size](MPI_Win window) {
    MPI_Get(to, size, MPI_BYTE, target, 0, size, MPI_BYTE, window);
  });
}

auto fetch_add(Fixture& fixture) {
  return flushed(fixture, [before = fixture.bytes()](MPI_Win window) {
    static constexpr Word one = 1;
    MPI_Fetch_and_op(&one, before, MPI_UINT64_T, target, 0, MPI_SUM, window);
  });
}

auto accumulate(Fixture& fixture) {
  return flushed(fixture, [&operands = fixture.buffers->doubles](MPI_Win window) {
    const int count = static_cast<int>(operands.size());
    MPI_Accumulate(operands.data(), count, MPI_DOUBLE, target, offsetof(Pages, doubles), count,
                   MPI_DOUBLE, MPI_SUM, window);
  });
}

auto lock_put_unlock(Fixture& fixture) {
  return Workload{Actors::origin_alone, [from = fixture.bytes(), window = fixture.window] {
                    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
                    MPI_Put(from, sizeof(Word), MPI_BYTE, target, 0, sizeof(Word), MPI_BYTE,
                            window);
                    MPI_Win_unlock(target, window);
                  }};
}

auto round_trip(Fixture& fixture, std::size_t bytes) {
  auto step = [data = fixture.bytes(), size = int(bytes), other = 1 - fixture.world.rank()] {
    if (other == target) MPI_Send(data, size, MPI_BYTE, other, 0, MPI_COMM_WORLD);
    MPI_Recv(data, size, MPI_BYTE, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (other == origin) MPI_Send(data, size, MPI_BYTE, other, 0, MPI_COMM_WORLD);
  };
  return Workload{Actors::both_ranks, step};
}

auto messages(Fixture& fixture, std::size_t bytes, std::size_t depth,
              Order order = Order::as_posted) {
  auto step = [data = fixture.bytes(), size = int(bytes), count = int(depth), order,
               rank = fixture.world.rank(), requests = std::vector<MPI_Request>(depth)]() mutable {
    if (rank == origin) {
      MPI_Recv(nullptr, 0, MPI_BYTE, target, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      for (int i = 0; i < count; ++i) {
        const int tag = order == Order::reversed ? count - 1 - i : i;
        MPI_Isend(data + i * size, size, MPI_BYTE, target, tag, MPI_COMM_WORLD, &requests[i]);
      }
    } else {
      for (int i = 0; i < count; ++i)
        MPI_Irecv(data + i * size, size, MPI_BYTE, origin, i, MPI_COMM_WORLD, &requests[i]);
      MPI_Send(nullptr, 0, MPI_BYTE, origin, 0, MPI_COMM_WORLD);
    }
    for (MPI_Request& request : requests) MPI_Wait(&request, MPI_STATUS_IGNORE);
  };
  return Workload{Actors::both_ranks, std::move(step)};
}

}  // namespace oriel::bench::peer

int main(int count, char** words) {
  using namespace oriel::bench;
  MPI_Init(&count, &words);
  {
    const auto is_given = [&](std::string_view word) {
      return std::find(words, words + count, word) != words + count;
    };
    peer::Fixture fixture(is_given("create") ? Flavour::created : Flavour::allocated);
    is_given("--sizes") ? print_plain_sizes(fixture) : print_plain(fixture);
  }
  return MPI_Finalize();
}
