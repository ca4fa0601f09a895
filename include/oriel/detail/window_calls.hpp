// The untyped calls behind the window templates. Not for programs to use.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <oriel/error.hpp>
#include <oriel/types.hpp>
#include <span>
#include <system_error>

namespace oriel {

class Group;

namespace detail {

struct WindowState;
struct EpochState;

/// In place of a target: all that the epoch has touched.
inline constexpr Rank every_rank = std::numeric_limits<Rank>::min();

/// Names one epoch and a target. Epoch states are reused, so `serial` tells a stale name from a
/// live one.
struct EpochName {
  EpochState* state = nullptr;
  std::uint32_t serial = 0;
  Rank rank = every_rank;
};

/// One access to a target's memory.
struct Operation {
  enum class Kind : std::uint8_t { put, get, accumulate, get_accumulate, compare_swap };

  Kind kind = Kind::put;
  Element element = Element::u8;
  Reduction reduction = Reduction::replace;
  std::size_t index = 0;  // in the window's elements
  std::size_t bytes = 0;
  const void* operand = nullptr;  // for compare_swap, the expected value and then the desired one
  void* result = nullptr;
};

enum class Reach : std::uint8_t { local, remote };

struct MadeWindow {
  WindowState* state = nullptr;
  void* base = nullptr;
};

ORIEL_API MadeWindow allocate_window(Group& group, std::size_t count, std::size_t element_size,
                                     Deadline deadline);
ORIEL_API MadeWindow create_window(Group& group, void* base, std::size_t count,
                                   std::size_t element_size, Deadline deadline);
/// Nulls `window` once it is gone, which may be so although the call throws.
ORIEL_API void free_window(WindowState*& window, Deadline deadline);
ORIEL_API void drop_window(WindowState* window) noexcept;
ORIEL_API std::size_t window_size(WindowState* window, Rank rank);
ORIEL_API void sync_window(WindowState* window);

ORIEL_API EpochName lock(WindowState* window, Rank rank, Lock mode, Deadline deadline);
ORIEL_API EpochName lock_all(WindowState* window, Acquire acquire, Deadline deadline);
ORIEL_API void unlock(EpochName epoch, Deadline deadline);
ORIEL_API void drop_epoch(EpochName epoch) noexcept;
ORIEL_API void flush(EpochName epoch, Reach reach, Deadline deadline);
ORIEL_API std::error_code try_flush(EpochName epoch) noexcept;

ORIEL_API void perform(EpochName epoch, const Operation& operation, Deadline deadline);
ORIEL_API void start(EpochName epoch, const Operation& operation, Deadline deadline);
ORIEL_API std::error_code try_start(EpochName epoch, const Operation& operation) noexcept;

}  // namespace detail
}  // namespace oriel
