// A collective call's arguments, as the inline calls of `Group` hand them to the library.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <oriel/types.hpp>
#include <span>

namespace oriel::detail {

/// A built-in reduction of an element type, or the program's own function.
struct Combiner {
  /// Replaces each element at `left` with its combination with the one at `right`.
  using Function = void (*)(const void* state, void* left, const void* right,
                            std::size_t bytes) noexcept;

  [[nodiscard]] bool is_built_in() const noexcept { return function == nullptr; }
  /// Whether the order of the operands is free. The program's function gets them in rank order.
  [[nodiscard]] bool commutes() const noexcept { return is_built_in(); }

  Element element{};
  Reduction reduction{};
  std::size_t element_size = 1;
  Function function = nullptr;
  alignas(void*) std::array<std::byte, 4 * sizeof(void*)> state{};
};

struct Collective {
  /// The numbers go on the wire as a `collective::Call::Kind`, which has taken the next ones.
  enum class Kind : std::uint8_t {
    barrier,
    broadcast,
    allgather,
    allreduce,
    reduce,
    gather,
    scatter,
    alltoall,
    reduce_scatter,
    scan,
    exclusive_scan,
  };

  /// Whether it is a form with a count for each rank.
  [[nodiscard]] bool has_counts() const noexcept { return unit != 0; }

  Kind kind{};
  Rank root = 0;
  /// A call that works in place has only `output`.
  ConstBuffer input{};
  Buffer output{};
  Combiner combiner{};
  /// For the forms with a count for each rank: the bytes that a count of 1 stands for. Otherwise 0.
  std::size_t unit = 0;
  std::span<const std::size_t> counts{};
  /// Of `alltoallv`, whose `counts` are the outgoing ones.
  std::span<const std::size_t> incoming_counts{};
};

}  // namespace oriel::detail
