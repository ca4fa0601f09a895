// The untyped calls behind the window templates. Not for programs to use.
#pragma once

#include <cstddef>
#include <cstdint>
#include <oriel/detail/mapped.hpp>
#include <oriel/error.hpp>
#include <oriel/types.hpp>
#include <oriel/window_options.hpp>
#include <span>
#include <string_view>
#include <system_error>

namespace oriel {

class Group;
class Layout;
class Node;
class Request;

namespace detail {

struct WindowState;

/// One access to a target's memory.
struct Operation {
  enum class Kind : std::uint8_t { put, get, accumulate, get_accumulate, compare_swap };

  Kind kind = Kind::put;
  Element element = Element::u8;
  Reduction reduction = Reduction::replace;
  std::size_t index = 0;          // in the target's displacement units
  std::size_t bytes = 0;          // as if packed; each layout must cover as many
  const void* operand = nullptr;  // for compare_swap, the expected value and then the desired one
  void* result = nullptr;
  const Layout* target_layout = nullptr;  // null where the memory is contiguous
  const Layout* operand_layout = nullptr;
  const Layout* result_layout = nullptr;
};

enum class Reach : std::uint8_t { local, remote };
enum class Flavour : std::uint8_t { allocated, created, shared, dynamic, named };

struct WindowPlan {
  Flavour flavour = Flavour::allocated;
  std::size_t element_size = 1;
  std::size_t count = 0;
  void* base = nullptr;  // of a created window
};

struct MadeWindow {
  WindowState* state = nullptr;
  void* base = nullptr;
};

ORIEL_API MadeWindow make_window(Group& group, const WindowPlan& plan, const WindowOptions& options,
                                 Deadline deadline);
ORIEL_API MadeWindow serve_window(Node& server, std::string_view name, const WindowPlan& plan,
                                  Rights rights, const WindowOptions& options);
ORIEL_API MadeWindow open_window(Node& client, std::string_view name, std::size_t element_size,
                                 const WindowOptions& options, Deadline deadline);
/// Nulls `window` once it is gone, which may be so although the call throws.
ORIEL_API void free_window(WindowState*& window, Deadline deadline);
ORIEL_API void drop_window(WindowState* window) noexcept;

/// In elements.
ORIEL_API std::size_t window_size(WindowState* window, Rank rank);
ORIEL_API std::size_t displacement_unit(WindowState* window, Rank rank);
ORIEL_API Path window_path(WindowState* window, Rank rank);
ORIEL_API void* shared_base(WindowState* window, Rank rank);
ORIEL_API WindowOptions window_options(WindowState* window);
ORIEL_API void set_window_options(WindowState* window, const WindowOptions& options,
                                  Deadline deadline);
ORIEL_API void attach(WindowState* window, std::size_t index, std::span<std::byte> memory);
ORIEL_API void detach(WindowState* window, std::size_t index);
ORIEL_API void sync_window(WindowState* window);
/// The window's own group, whose messages are its notifications.
ORIEL_API Group& notifications(WindowState* window);

ORIEL_API EpochName lock(WindowState* window, Rank rank, Lock mode, Promise promises,
                         Deadline deadline);
ORIEL_API EpochName lock_all(WindowState* window, Acquire acquire, Promise promises,
                             Deadline deadline);
/// Gives an empty name under `no_succeed`.
ORIEL_API EpochName first_fence(WindowState* window, Promise promises, Deadline deadline);
/// Empties `epoch` once it has ended, which may be so although the call throws.
ORIEL_API void next_fence(EpochName& epoch, Promise promises, Deadline deadline);
ORIEL_API EpochName start_access(WindowState* window, std::span<const Rank> targets,
                                 Promise promises);
/// Unlocks, completes, or fences for the last time. The epoch ends even if this throws.
ORIEL_API void end_epoch(EpochName epoch, Deadline deadline);
ORIEL_API void drop_epoch(EpochName epoch) noexcept;

/// Gives the exceptions in flight, for `drop_exposure`.
ORIEL_API int post(WindowState* window, std::span<const Rank> origins, Promise promises);
/// Returns whether the exposure has ended. It ends too if this throws.
ORIEL_API bool test_exposure(WindowState* window, Deadline until);
ORIEL_API void wait_exposure(WindowState* window, Deadline deadline);
ORIEL_API void drop_exposure(WindowState* window, int exceptions_at_start) noexcept;

ORIEL_API void flush_in_engine(EpochName epoch, Reach reach, Deadline deadline);
ORIEL_API std::error_code try_flush(EpochName epoch) noexcept;

[[gnu::always_inline]] inline void flush(EpochName epoch, Reach reach, Deadline deadline) {
  if (!is_all_mapped(epoch)) return flush_in_engine(epoch, reach, deadline);
  if (reach == Reach::remote) __sync_synchronize();
}

/// Adds a small put to the frame being built, if that needs no more than a copy.
ORIEL_API bool try_append_put(EpochName epoch, std::size_t index, const void* values,
                              std::size_t bytes) noexcept;
/// Is done with the buffers on return.
ORIEL_API void perform(EpochName epoch, const Operation& operation, Deadline deadline);
/// Borrows the buffers until a flush.
ORIEL_API void start(EpochName epoch, const Operation& operation, Deadline deadline);
/// Borrows the buffers until the request completes.
ORIEL_API Request request(EpochName epoch, const Operation& operation, Deadline deadline);
/// Takes no layouts.
ORIEL_API std::error_code try_start(EpochName epoch, const Operation& operation) noexcept;
ORIEL_API void put_notify(EpochName epoch, const Operation& put, Tag tag, Deadline deadline);

/// The bytes that `layout` covers. Throws `invalid_argument` if it reaches past `room`.
ORIEL_API std::size_t covered(const Layout& layout, std::size_t room);

}  // namespace detail
}  // namespace oriel
