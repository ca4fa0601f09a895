// Plain MPI, as the workloads use it. An error ends the job, as it does by default.
#pragma once

#include <mpi.h>

#include <array>
#include <cstddef>
#include <oriel/types.hpp>
#include <utility>

#include "bench/interfaces/handle_window.hpp"
#include "bench/workload.hpp"

namespace oriel::bench {

/// See `CppInterface`.
struct MpiInterface {
  static int count(Words words) noexcept { return static_cast<int>(words.size()); }
  /// The workloads need no other reductions.
  static MPI_Op operation(Reduction reduction) noexcept {
    return reduction == Reduction::max ? MPI_MAX : MPI_SUM;
  }

  class Layout {
   public:
    explicit Layout(Strided shape) {
      MPI_Type_vector(static_cast<int>(shape.blocks), static_cast<int>(shape.length),
                      static_cast<int>(shape.stride), MPI_UINT64_T, &type_);
      MPI_Type_commit(&type_);
    }
    Layout(Layout&& other) noexcept : type_(std::exchange(other.type_, MPI_DATATYPE_NULL)) {}
    ~Layout() {
      if (type_ != MPI_DATATYPE_NULL) MPI_Type_free(&type_);
    }

    [[nodiscard]] MPI_Datatype type() const noexcept { return type_; }

   private:
    MPI_Datatype type_ = MPI_DATATYPE_NULL;
  };

  /// How MPI describes `words`: one of a layout, or else so many words.
  struct Typed {
    Typed(Words words, const Layout* layout = nullptr) noexcept
        : count(layout != nullptr ? 1 : MpiInterface::count(words)),
          type(layout != nullptr ? layout->type() : MPI_UINT64_T) {}

    int count;
    MPI_Datatype type;
  };

  struct Request {
    void wait() { MPI_Wait(&handle, MPI_STATUS_IGNORE); }
    MPI_Request handle;
  };

  /// Starts MPI when it is made.
  class World {
   public:
    World() {
      MPI_Init(nullptr, nullptr);
      MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
      MPI_Group all = MPI_GROUP_NULL;
      MPI_Comm_group(MPI_COMM_WORLD, &all);
      for (const Rank rank : {origin, target}) MPI_Group_incl(all, 1, &rank, &alone_[rank]);
      MPI_Group_free(&all);
    }
    World(const World&) = delete;
    ~World() {
      for (MPI_Group& group : alone_) MPI_Group_free(&group);
      MPI_Finalize();
    }

    [[nodiscard]] Rank rank() const noexcept { return rank_; }
    /// The group of that one rank.
    [[nodiscard]] MPI_Group alone(Rank rank) const noexcept { return alone_[rank]; }

    static void send(Rank to, Tag tag, Words data, const auto&... layout) {
      const Typed typed(data, &layout...);
      MPI_Send(data.data(), typed.count, typed.type, to, static_cast<int>(tag), MPI_COMM_WORLD);
    }
    static void receive(Rank source, Tag tag, Words data, const auto&... layout) {
      const Typed typed(data, &layout...);
      MPI_Recv(data.data(), typed.count, typed.type, source == any_source ? MPI_ANY_SOURCE : source,
               static_cast<int>(tag), MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    static Request send_async(Rank to, Tag tag, Words data) {
      Request request;
      MPI_Isend(data.data(), count(data), MPI_UINT64_T, to, static_cast<int>(tag), MPI_COMM_WORLD,
                &request.handle);
      return request;
    }
    static Request receive_async(Rank source, Tag tag, Words data) {
      Request request;
      MPI_Irecv(data.data(), count(data), MPI_UINT64_T, source, static_cast<int>(tag),
                MPI_COMM_WORLD, &request.handle);
      return request;
    }

    static void barrier() { MPI_Barrier(MPI_COMM_WORLD); }
    static void broadcast(Rank root, Words data) {
      MPI_Bcast(data.data(), count(data), MPI_UINT64_T, root, MPI_COMM_WORLD);
    }
    static void allgather(Words mine, Words all) {
      MPI_Allgather(mine.data(), count(mine), MPI_UINT64_T, all.data(), count(mine), MPI_UINT64_T,
                    MPI_COMM_WORLD);
    }
    static void allreduce(Words values, Reduction reduction) {
      MPI_Allreduce(MPI_IN_PLACE, values.data(), count(values), MPI_UINT64_T, operation(reduction),
                    MPI_COMM_WORLD);
    }

   private:
    Rank rank_ = 0;
    std::array<MPI_Group, 2> alone_{};
  };

  struct Target {
    void put_async(Place<Layout> place, Words values) const {
      const Typed there(values, place.layout);
      MPI_Put(values.data(), count(values), MPI_UINT64_T, rank, place.index, there.count,
              there.type, window);
    }
    void get_async(Place<Layout> place, Words values) const {
      const Typed there(values, place.layout);
      MPI_Get(values.data(), count(values), MPI_UINT64_T, rank, place.index, there.count,
              there.type, window);
    }
    void accumulate_async(std::size_t index, Words operands, Reduction reduction) const {
      MPI_Accumulate(operands.data(), count(operands), MPI_UINT64_T, rank, index, count(operands),
                     MPI_UINT64_T, operation(reduction), window);
    }
    // MPI borrows these operands until the flush.
    void fetch_op_async(std::size_t index, const Word& operand, Word& before,
                        Reduction reduction) const {
      MPI_Fetch_and_op(&operand, &before, MPI_UINT64_T, rank, index, operation(reduction), window);
    }
    void compare_swap_async(std::size_t index, const Word& expected, const Word& desired,
                            Word& before) const {
      MPI_Compare_and_swap(&desired, &expected, &before, MPI_UINT64_T, rank, index, window);
    }
    void flush() const { MPI_Win_flush(rank, window); }

    MPI_Win window;
    Rank rank;
  };

  struct Handle {
    Target operator[](Rank rank) const noexcept { return {window, rank}; }

    void lock(Rank rank, Lock mode) const {
      MPI_Win_lock(mode == Lock::shared ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, rank, 0, window);
    }
    void unlock(Rank rank) const { MPI_Win_unlock(rank, window); }
    void lock_all() const { MPI_Win_lock_all(0, window); }
    void unlock_all() const { MPI_Win_unlock_all(window); }
    void fence() const { MPI_Win_fence(0, window); }
    void last_fence() const { MPI_Win_fence(MPI_MODE_NOSUCCEED, window); }
    void post(Rank rank) const { MPI_Win_post(world->alone(rank), 0, window); }
    void wait() const { MPI_Win_wait(window); }
    void start(Rank rank) const { MPI_Win_start(world->alone(rank), 0, window); }
    void complete() const { MPI_Win_complete(window); }
    void free() { MPI_Win_free(&window); }

    const World* world;
    MPI_Win window;
  };
  using Window = HandleWindow<Handle>;

  static constexpr bool has_collectives = true;

  static Window make_window(World& world, Flavour flavour, Words memory) {
    MPI_Win window = MPI_WIN_NULL;
    Word* base = memory.data();
    const auto bytes = static_cast<MPI_Aint>(memory.size_bytes());
    flavour == Flavour::created
        ? MPI_Win_create(base, bytes, sizeof(Word), MPI_INFO_NULL, MPI_COMM_WORLD, &window)
        : MPI_Win_allocate(bytes, sizeof(Word), MPI_INFO_NULL, MPI_COMM_WORLD,
                           static_cast<void*>(&base), &window);
    return {{&world, window}, {base, memory.size()}};
  }
  static Layout make_layout(Strided shape) { return Layout(shape); }
};

}  // namespace oriel::bench
