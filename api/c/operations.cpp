// Puts, gets and atomics.
#include <array>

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
  if (memory.layout == nullptr) [[likely]]
    return room;
  return detail::covered(memory.layout->layout, room);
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

/// It fills in the caller's operation. Copying one would stall on the narrow stores just made.
[[gnu::always_inline]] inline void make_atomic(Operation& operation, Kind kind, int type,
                                               int reduction) {
  operation.kind = kind;
  operation.element = element_of(type);
  operation.reduction = reduction_of(reduction);
  check_whole_elements(operation.bytes, operation.element);
}

[[gnu::always_inline]] inline Operation describe_accumulate(const oriel_place& place,
                                                            const oriel_source& operands, int type,
                                                            int reduction) {
  Operation operation = describe_put(place, operands);
  make_atomic(operation, Kind::accumulate, type, reduction);
  return operation;
}

[[noreturn, gnu::noinline]] void refuse(oriel::Errc cause, const char* message) {
  throw oriel::Error(cause, message);
}

[[gnu::always_inline]] inline Operation describe_get_accumulate(const oriel_place& place,
                                                                const oriel_source& operands,
                                                                const oriel_sink& before, int type,
                                                                int reduction) {
  Operation operation = describe_get(place, before);
  make_atomic(operation, Kind::get_accumulate, type, reduction);
  if (reduction == ORIEL_NO_OP) return operation;
  if (size_of(operands) != operation.bytes) {
    refuse(oriel::Errc::invalid_argument,
           "get_accumulate needs as many operands as results: pass equal sizes");
  }
  operation.operand = operands.base;
  operation.operand_layout = layout_in(operands.layout);
  return operation;
}

/// The expected value and then the desired one.
using Pair = std::array<std::byte, 2 * sizeof(std::uint64_t)>;

[[gnu::always_inline]] inline Operation describe_compare_swap(const oriel_place& place,
                                                              const void* expected,
                                                              const void* desired, void* before,
                                                              int type, Pair& pair) {
  const detail::Element element = element_of(type);
  if (!oriel::datatype::is_integer(element)) {
    refuse(oriel::Errc::unsupported_reduction, "compare_swap needs an integer type");
  }
  if (place.layout != nullptr) {
    refuse(oriel::Errc::invalid_argument, "compare_swap takes no layout");
  }
  const std::size_t size = oriel::datatype::size_of(element);
  oriel_detail_copy(pair.data(), bytes_of(expected, size).data(), size);
  oriel_detail_copy(pair.data() + size, bytes_of(desired, size).data(), size);
  return {.kind = Kind::compare_swap,
          .element = element,
          .index = place.index,
          .bytes = size,
          .operand = pair.data(),
          .result = bytes_of(before, size).data()};
}

/// Calls `issue(name)` with the epoch that covers `rank`.
template <class Issue>
[[gnu::always_inline]] inline void access(oriel_window* window, int rank, Issue issue) {
  issue(epoch_covering(window, rank));
  oriel_detail_note_operation(window);
}

template <class Describe>
[[gnu::always_inline]] inline int perform(oriel_window* window, int rank, int64_t timeout,
                                          const Describe& describe) {
  return guarded([&] {
    access(window, rank,
           [&](Epochs::Name name) { detail::perform(name, describe(), after(timeout)); });
  });
}

template <class Describe>
[[gnu::always_inline]] inline int start(oriel_window* window, int rank, oriel_request* request,
                                        int64_t timeout, const Describe& describe) {
  return guarded([&] {
    if (request != nullptr) new_request(request);
    access(window, rank, [&](Epochs::Name name) {
      const Operation operation = describe();
      if (request == nullptr) [[likely]] {
        detail::start(name, operation, after(timeout));
      } else {
        new (request) oriel::Request(detail::request(name, operation, after(timeout)));
      }
    });
  });
}

}  // namespace

bool oriel_detail_append_put(oriel_detail_epoch* state, uint32_t serial, int rank, size_t index,
                             const void* values, size_t size) {
  return detail::try_append_put(name_of({state, serial}, rank), index, values, size);
}

int oriel_detail_start_get(void* handle, int rank, size_t index, void* values, size_t size,
                           int64_t timeout) {
  return start(static_cast<oriel_window*>(handle), rank, nullptr, timeout, [&] {
    return describe_get({rank, index, nullptr}, {values, size, nullptr});
  });
}

// The parentheses keep the macros of these four names from expanding.

int(oriel_put)(oriel_window* window, oriel_place place, oriel_source values, int64_t timeout) {
  if (oriel_try_inline_put(window, place, values)) return ORIEL_OK;
  return perform(window, place.rank, timeout, [&] { return describe_put(place, values); });
}

int(oriel_put_async)(oriel_window* window, oriel_place place, oriel_source values,
                     oriel_request* request, int64_t timeout) {
  if (request == nullptr && oriel_try_inline_put(window, place, values)) return ORIEL_OK;
  return start(window, place.rank, request, timeout, [&] { return describe_put(place, values); });
}

int(oriel_get)(oriel_window* window, oriel_place place, oriel_sink values, int64_t timeout) {
  if (oriel_try_inline_get(window, place, values)) return ORIEL_OK;
  return perform(window, place.rank, timeout, [&] { return describe_get(place, values); });
}

int(oriel_get_async)(oriel_window* window, oriel_place place, oriel_sink values,
                     oriel_request* request, int64_t timeout) {
  if (request == nullptr && oriel_try_inline_get(window, place, values)) return ORIEL_OK;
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
