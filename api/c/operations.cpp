// Puts, gets and atomics.
#include <array>
#include <cstring>

#include "api/c/windows.hpp"
#include "datatype/reduction.hpp"

using namespace oriel::c;
namespace detail = oriel::detail;
using detail::Operation;
using Kind = Operation::Kind;

namespace {

const oriel::Layout* layout_in(const oriel_layout* handle) {
  return handle != nullptr ? &handle->layout : nullptr;
}

template <class Memory>
std::size_t size_of(const Memory& memory) {
  const std::size_t room = bytes_of(memory.base, memory.size).size();
  return memory.layout != nullptr ? detail::covered(memory.layout->layout, room) : room;
}

Operation describe_put(const oriel_place& place, const oriel_source& values) {
  return {.index = place.index,
          .bytes = size_of(values),
          .operand = values.base,
          .target_layout = layout_in(place.layout),
          .operand_layout = layout_in(values.layout)};
}

Operation describe_get(const oriel_place& place, const oriel_sink& values) {
  return {.kind = Kind::get,
          .index = place.index,
          .bytes = size_of(values),
          .result = values.base,
          .target_layout = layout_in(place.layout),
          .result_layout = layout_in(values.layout)};
}

Operation atomic(Operation operation, Kind kind, int type, int reduction) {
  operation.kind = kind;
  operation.element = element_of(type);
  operation.reduction = reduction_of(reduction);
  check_whole_elements(operation.bytes, operation.element);
  return operation;
}

Operation describe_accumulate(const oriel_place& place, const oriel_source& operands, int type,
                              int reduction) {
  return atomic(describe_put(place, operands), Kind::accumulate, type, reduction);
}

[[gnu::always_inline]] inline Operation describe_get_accumulate(const oriel_place& place,
                                                                const oriel_source& operands,
                                                                const oriel_sink& before, int type,
                                                                int reduction) {
  Operation operation = atomic(describe_get(place, before), Kind::get_accumulate, type, reduction);
  if (reduction == ORIEL_NO_OP) return operation;
  if (size_of(operands) != operation.bytes) {
    throw oriel::Error(oriel::Errc::invalid_argument,
                       "get_accumulate needs as many operands as results: pass equal sizes");
  }
  operation.operand = operands.base;
  operation.operand_layout = layout_in(operands.layout);
  return operation;
}

/// The expected value and then the desired one.
using Pair = std::array<std::byte, 2 * sizeof(std::uint64_t)>;

Operation describe_compare_swap(const oriel_place& place, const void* expected, const void* desired,
                                void* before, int type, Pair& pair) {
  const detail::Element element = element_of(type);
  if (!oriel::datatype::is_integer(element)) {
    throw oriel::Error(oriel::Errc::unsupported_reduction, "compare_swap needs an integer type");
  }
  if (place.layout != nullptr) {
    throw oriel::Error(oriel::Errc::invalid_argument, "compare_swap takes no layout");
  }
  const std::size_t size = oriel::datatype::size_of(element);
  std::memcpy(pair.data(), bytes_of(expected, size).data(), size);
  std::memcpy(pair.data() + size, bytes_of(desired, size).data(), size);
  return {.kind = Kind::compare_swap,
          .element = element,
          .index = place.index,
          .bytes = size,
          .operand = pair.data(),
          .result = bytes_of(before, size).data()};
}

template <class Memory>
bool is_plain(const oriel_place& place, const Memory& memory) noexcept {
  return place.layout == nullptr && memory.layout == nullptr && memory.base != nullptr &&
         memory.size != 0;
}

/// A copy of one word compiles to a load and a store.
[[gnu::always_inline]] inline void move_bytes(void* to, const void* from, std::size_t size) {
  constexpr std::size_t word = sizeof(std::uint64_t);
  size == word ? std::memmove(to, from, word) : std::memmove(to, from, size);
}

// These two do a contiguous operation that is only a copy, as the C++ headers do inline.

[[gnu::always_inline]] inline bool try_inline_put(oriel_window* window, const oriel_place& place,
                                                  const oriel_source& values) noexcept {
  if (!is_plain(place, values)) return false;
  const Epochs::Name name = find_epoch(window, place.rank);
  if (std::byte* to = detail::mapped_address(name, place.index, values.size)) {
    move_bytes(to, values.base, values.size);
  } else if (!detail::try_append_put(name, place.index, values.base, values.size)) {
    return false;
  }
  window->epochs.note_operation();
  return true;
}

[[gnu::always_inline]] inline bool try_inline_get(oriel_window* window, const oriel_place& place,
                                                  const oriel_sink& values) noexcept {
  if (!is_plain(place, values)) return false;
  const std::byte* from =
      detail::mapped_address(find_epoch(window, place.rank), place.index, values.size);
  if (from == nullptr) return false;
  move_bytes(values.base, from, values.size);
  window->epochs.note_operation();
  return true;
}

/// Calls `issue(name)` with the epoch that covers `rank`.
template <class Issue>
[[gnu::always_inline]] inline void access(oriel_window* window, int rank, Issue issue) {
  Epochs& epochs = window_of(window).epochs;
  issue(epochs.covering(rank));
  epochs.note_operation();
}

template <class Describe>
[[gnu::noinline]] int perform(oriel_window* window, int rank, int64_t timeout,
                              const Describe& describe) {
  return guarded([&] {
    access(window, rank,
           [&](Epochs::Name name) { detail::perform(name, describe(), after(timeout)); });
  });
}

template <class Describe>
[[gnu::noinline]] int start(oriel_window* window, int rank, oriel_request* request, int64_t timeout,
                            const Describe& describe) {
  return guarded([&] {
    oriel::Request* place = request != nullptr ? &new_request(request) : nullptr;
    access(window, rank, [&](Epochs::Name name) {
      const Operation operation = describe();
      if (place != nullptr) {
        *place = detail::request(name, operation, after(timeout));
      } else {
        detail::start(name, operation, after(timeout));
      }
    });
  });
}

}  // namespace

int oriel_put(oriel_window* window, oriel_place place, oriel_source values, int64_t timeout) {
  if (try_inline_put(window, place, values)) return ORIEL_OK;
  return perform(window, place.rank, timeout, [&] { return describe_put(place, values); });
}

int oriel_put_async(oriel_window* window, oriel_place place, oriel_source values,
                    oriel_request* request, int64_t timeout) {
  if (request == nullptr && try_inline_put(window, place, values)) return ORIEL_OK;
  return start(window, place.rank, request, timeout, [&] { return describe_put(place, values); });
}

int oriel_get(oriel_window* window, oriel_place place, oriel_sink values, int64_t timeout) {
  if (try_inline_get(window, place, values)) return ORIEL_OK;
  return perform(window, place.rank, timeout, [&] { return describe_get(place, values); });
}

int oriel_get_async(oriel_window* window, oriel_place place, oriel_sink values,
                    oriel_request* request, int64_t timeout) {
  if (request == nullptr && try_inline_get(window, place, values)) return ORIEL_OK;
  return start(window, place.rank, request, timeout, [&] { return describe_get(place, values); });
}

int oriel_accumulate(oriel_window* window, oriel_place place, oriel_source operands, int type,
                     int reduction, int64_t timeout) {
  return perform(window, place.rank, timeout,
                 [&] { return describe_accumulate(place, operands, type, reduction); });
}

int oriel_accumulate_async(oriel_window* window, oriel_place place, oriel_source operands, int type,
                           int reduction, oriel_request* request, int64_t timeout) {
  return start(window, place.rank, request, timeout,
               [&] { return describe_accumulate(place, operands, type, reduction); });
}

int oriel_get_accumulate(oriel_window* window, oriel_place place, oriel_source operands,
                         oriel_sink before, int type, int reduction, int64_t timeout) {
  return perform(window, place.rank, timeout,
                 [&] { return describe_get_accumulate(place, operands, before, type, reduction); });
}

int oriel_get_accumulate_async(oriel_window* window, oriel_place place, oriel_source operands,
                               oriel_sink before, int type, int reduction, oriel_request* request,
                               int64_t timeout) {
  return start(window, place.rank, request, timeout,
               [&] { return describe_get_accumulate(place, operands, before, type, reduction); });
}

int oriel_compare_swap(oriel_window* window, oriel_place place, const void* expected,
                       const void* desired, void* before, int type, int64_t timeout) {
  Pair pair{};
  return perform(window, place.rank, timeout, [&] {
    return describe_compare_swap(place, expected, desired, before, type, pair);
  });
}

int oriel_compare_swap_async(oriel_window* window, oriel_place place, const void* expected,
                             const void* desired, void* before, int type, oriel_request* request,
                             int64_t timeout) {
  Pair pair{};
  return start(window, place.rank, request, timeout,
               [&] { return describe_compare_swap(place, expected, desired, before, type, pair); });
}

int oriel_put_notify(oriel_window* window, oriel_place place, oriel_source values, uint64_t tag,
                     int64_t timeout) {
  return guarded([&] {
    access(window, place.rank, [&](Epochs::Name name) {
      detail::put_notify(name, describe_put(place, values), tag, after(timeout));
    });
  });
}
