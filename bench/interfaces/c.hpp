// The C API, as the workloads use it.
#pragma once

#include <oriel/oriel.h>

#include <cstddef>
#include <memory>
#include <oriel/error.hpp>
#include <oriel/types.hpp>

#include "bench/interfaces/handle_window.hpp"
#include "bench/workload.hpp"

namespace oriel::bench {

/// See `CppInterface`. The C constants have the values of the C++ enumerators.
struct CInterface {
  [[noreturn, gnu::noinline]] static void fail(int code) {
    throw Error(static_cast<Errc>(code), oriel_last_error());
  }
  static void check(int code) {
    if (code != ORIEL_OK) fail(code);
  }

  using Layout = std::unique_ptr<oriel_layout, decltype(&oriel_layout_free)>;

  static oriel_source from(Words words, const oriel_layout* layout = nullptr) noexcept {
    oriel_source source = oriel_from(words.data(), words.size_bytes());
    source.layout = layout;
    return source;
  }
  static oriel_sink into(Words words, const oriel_layout* layout = nullptr) noexcept {
    oriel_sink sink = oriel_into(words.data(), words.size_bytes());
    sink.layout = layout;
    return sink;
  }

  struct Request {
    /// A C program starts a request in its place, with no copy. One wide load of what the library
    /// has just stored would stall, so this copies word by word.
    Request& operator=(Request&& started) noexcept {
      void* const volatile* words = started.handle.opaque;
      handle = {{words[0], words[1]}};
      return *this;
    }
    Request() = default;
    Request(Request&&) = default;

    void wait() { check(oriel_wait(&handle, nullptr, ORIEL_FOREVER)); }
    oriel_request handle;
  };

  /// Joins the job when it is made.
  class World {
   public:
    World() {
      check(oriel_node_create(nullptr, &node_));
      group_ = oriel_node_world(node_);
      rank_ = oriel_group_rank(group_);
    }
    World(const World&) = delete;
    ~World() { oriel_node_free(node_, ORIEL_FOREVER); }

    [[nodiscard]] oriel_group* handle() const noexcept { return group_; }
    [[nodiscard]] Rank rank() const noexcept { return rank_; }
    [[nodiscard]] int size() const noexcept { return oriel_group_size(group_); }

    void send(Rank to, Tag tag, Words data, const auto&... layout) {
      check(oriel_send(group_, to, tag, from(data, layout.get()...), ORIEL_FOREVER));
    }
    void receive(Rank source, Tag tag, Words data, const auto&... layout) {
      check(
          oriel_receive(group_, source, tag, into(data, layout.get()...), nullptr, ORIEL_FOREVER));
    }
    Request send_async(Rank to, Tag tag, Words data) {
      Request request;
      check(oriel_send_async(group_, to, tag, from(data), &request.handle));
      return request;
    }
    Request receive_async(Rank source, Tag tag, Words data) {
      Request request;
      check(oriel_receive_async(group_, source, tag, into(data), &request.handle));
      return request;
    }

    void barrier() { check(oriel_barrier(group_, ORIEL_FOREVER)); }
    void broadcast(Rank root, Words data) {
      check(oriel_broadcast(group_, root, data.data(), data.size_bytes(), ORIEL_FOREVER));
    }
    void allgather(Words mine, Words all) {
      check(oriel_allgather(group_, mine.data(), mine.size_bytes(), all.data(), ORIEL_FOREVER));
    }
    void allreduce(Words values, Reduction reduction) {
      check(oriel_allreduce(group_, values.data(), values.size_bytes(), ORIEL_UINT64,
                            static_cast<int>(reduction), ORIEL_FOREVER));
    }

   private:
    oriel_node* node_ = nullptr;
    oriel_group* group_ = nullptr;
    Rank rank_ = 0;
  };

  struct Target {
    [[nodiscard]] oriel_place at(Place<Layout> place) const noexcept {
      oriel_place there = oriel_at(rank, place.index * sizeof(Word));
      if (place.layout != nullptr) there.layout = place.layout->get();
      return there;
    }

    void put_async(Place<Layout> place, Words values) const {
      check(oriel_put_async(window, at(place), from(values), nullptr, ORIEL_FOREVER));
    }
    void get_async(Place<Layout> place, Words values) const {
      check(oriel_get_async(window, at(place), into(values), nullptr, ORIEL_FOREVER));
    }
    void accumulate_async(std::size_t index, Words operands, Reduction reduction) const {
      check(oriel_accumulate_async(window, at(index), from(operands), ORIEL_UINT64,
                                   static_cast<int>(reduction), nullptr, ORIEL_FOREVER));
    }
    void fetch_op_async(std::size_t index, const Word& operand, Word& before,
                        Reduction reduction) const {
      check(oriel_get_accumulate_async(window, at(index), oriel_from(&operand, sizeof(Word)),
                                       oriel_into(&before, sizeof(Word)), ORIEL_UINT64,
                                       static_cast<int>(reduction), nullptr, ORIEL_FOREVER));
    }
    void compare_swap_async(std::size_t index, const Word& expected, const Word& desired,
                            Word& before) const {
      check(oriel_compare_swap_async(window, at(index), &expected, &desired, &before, ORIEL_UINT64,
                                     nullptr, ORIEL_FOREVER));
    }
    void flush() const { check(oriel_flush(window, rank, ORIEL_FOREVER)); }

    oriel_window* window;
    Rank rank;
  };

  /// The calls that a destructor makes must not throw. What makes them fail, such as a lost peer,
  /// has failed the workload's own calls first.
  struct Handle {
    Target operator[](Rank rank) const noexcept { return {window, rank}; }

    void lock(Rank rank, Lock mode) const {
      check(oriel_lock(window, rank, static_cast<int>(mode), 0, ORIEL_FOREVER));
    }
    void unlock(Rank rank) const { check(oriel_unlock(window, rank, ORIEL_FOREVER)); }
    void lock_all() const { check(oriel_lock_all(window, ORIEL_ON_FIRST_USE, 0, ORIEL_FOREVER)); }
    void unlock_all() const { oriel_unlock_all(window, ORIEL_FOREVER); }
    void fence() const { check(oriel_fence(window, 0, ORIEL_FOREVER)); }
    void last_fence() const { oriel_fence(window, ORIEL_NO_SUCCEED, ORIEL_FOREVER); }
    void post(Rank rank) const { check(oriel_post(window, &rank, 1, 0)); }
    void wait() const { check(oriel_wait_exposure(window, ORIEL_FOREVER)); }
    void start(Rank rank) const { check(oriel_start(window, &rank, 1, 0)); }
    void complete() const { check(oriel_complete(window, ORIEL_FOREVER)); }
    void free() { oriel_window_free(&window, ORIEL_FOREVER); }

    oriel_window* window;
  };
  using Window = HandleWindow<Handle>;

  static constexpr bool has_collectives = true;

  static Window make_window(World& world, Flavour flavour, Words memory) {
    oriel_window* window = nullptr;
    const std::size_t bytes = memory.size_bytes();
    check(flavour == Flavour::created
              ? oriel_window_create(world.handle(), memory.data(), bytes, nullptr, &window,
                                    ORIEL_FOREVER)
              : oriel_window_allocate(world.handle(), bytes, nullptr, &window, ORIEL_FOREVER));
    return {{window}, {static_cast<Word*>(oriel_window_local(window)), memory.size()}};
  }
  static Layout make_layout(Strided shape) {
    oriel_layout* layout = nullptr;
    check(oriel_layout_strided(shape.blocks, shape.length * sizeof(Word),
                               shape.stride * sizeof(Word), &layout));
    return {layout, oriel_layout_free};
  }
};

}  // namespace oriel::bench
