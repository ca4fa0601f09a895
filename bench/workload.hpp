// What a benchmark's work is made of, whether Oriel does it or an MPI library.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace oriel::bench {

using Word = std::uint64_t;
using Words = std::span<Word>;

inline constexpr int origin = 0;
inline constexpr int target = 1;

inline constexpr std::size_t kibibyte = 1024;
inline constexpr std::size_t mebibyte = 1024 * kibibyte;
inline constexpr std::size_t largest_transfer = 4 * mebibyte;
inline constexpr auto sweep_sizes = std::to_array<std::size_t>(
    {8, 64, 512, 4 * kibibyte, 32 * kibibyte, 256 * kibibyte, mebibyte, largest_transfer});
/// How many small operations are started together when a rate is measured.
inline constexpr std::size_t batch = 256;

/// `blocks` blocks of `length` words, whose starts are `stride` words apart.
struct Strided {
  [[nodiscard]] std::size_t bytes() const noexcept { return blocks * length * sizeof(Word); }

  std::size_t blocks;
  std::size_t length;
  std::size_t stride;
};

/// Whose memory a window is: the library's, or the program's own.
enum class Flavour { allocated, created };
/// The order in which messages are sent. The reverse defeats a linear search of the receives.
enum class Order { as_posted, reversed };
/// Who takes a workload's steps. A target that takes none waits in a barrier.
enum class Actors { origin_alone, both_ranks };

/// It sets itself up when it is made, so its steps allocate nothing.
template <class Step>
struct Workload {
  Actors actors;
  Step step;
};
template <class Step>
Workload(Actors, Step) -> Workload<Step>;

}  // namespace oriel::bench
