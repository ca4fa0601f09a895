// Puts, gets and atomics.
#include "interop/mpi/window/transfer.hpp"

namespace oriel::mpi {
namespace {

using Kind = Transfer::Kind;

/// `describe()` gives the transfer. With `request` it is one of the request-based calls.
template <class Describe, class... Arguments>
[[gnu::always_inline]] inline int operate(const Call<Arguments...>& call, MPI_Win handle,
                                          std::optional<MPI_Request*> request, Describe describe) {
  return on_window(
      handle, call, [&](const Window& window) __attribute__((always_inline)) {
        if (!request) return start(window, describe, nullptr);
        required(*request) = MPI_REQUEST_NULL;
        if (describe().rank != MPI_PROC_NULL &&
            window.mutable_state->is_active.load(std::memory_order_relaxed)) {
          refuse(MPI_ERR_RMA_SYNC, "a request-based call needs a lock");
        }
        oriel_request started{};
        start(window, describe, &started);
        **request = window.node->wrap_request(started, handle);
      });
}

[[gnu::always_inline]] inline int updating_reduction(MPI_Op operation) {
  if (operation == MPI_NO_OP) refuse(MPI_ERR_OP, "only an operation that fetches takes MPI_NO_OP");
  return reduction_of(operation);
}

}  // namespace
}  // namespace oriel::mpi

using namespace oriel::mpi;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types

/// The four transfers, with counts of type `Count`. The request-based ones have one more argument,
/// which names their last parameter.
#define ORIEL_TRANSFERS(Put, Get, Accumulate, Get_accumulate, Count, ...)                         \
  ORIEL_DEFINE(Put)                                                                               \
  (const void* from, Count count, MPI_Datatype type, int rank, MPI_Aint at, Count target_count,   \
   MPI_Datatype target_type, MPI_Win handle __VA_OPT__(, MPI_Request* __VA_ARGS__)) {             \
    const Call call(__func__, from, count, type, rank, at, target_count, target_type,             \
                    handle __VA_OPT__(, __VA_ARGS__));                                            \
    return operate(call, handle, {__VA_ARGS__}, [&] {                                             \
      return Transfer{Kind::put, rank, {at, target_count, target_type}, side(from, count, type)}; \
    });                                                                                           \
  }                                                                                               \
  ORIEL_DEFINE(Get)                                                                               \
  (void* to, Count count, MPI_Datatype type, int rank, MPI_Aint at, Count target_count,           \
   MPI_Datatype target_type, MPI_Win handle __VA_OPT__(, MPI_Request* __VA_ARGS__)) {             \
    const Call call(__func__, to, count, type, rank, at, target_count, target_type,               \
                    handle __VA_OPT__(, __VA_ARGS__));                                            \
    return operate(call, handle, {__VA_ARGS__}, [&] {                                             \
      return Transfer{                                                                            \
          Kind::get, rank, {at, target_count, target_type}, {}, side(to, count, type)};           \
    });                                                                                           \
  }                                                                                               \
  ORIEL_DEFINE(Accumulate)                                                                        \
  (const void* from, Count count, MPI_Datatype type, int rank, MPI_Aint at, Count target_count,   \
   MPI_Datatype target_type, MPI_Op operation,                                                    \
   MPI_Win handle __VA_OPT__(, MPI_Request* __VA_ARGS__)) {                                       \
    const Call call(__func__, from, count, type, rank, at, target_count, target_type, operation,  \
                    handle __VA_OPT__(, __VA_ARGS__));                                            \
    return operate(call, handle, {__VA_ARGS__}, [&] {                                             \
      return Transfer{Kind::accumulate,        rank, {at, target_count, target_type},             \
                      side(from, count, type), {},   updating_reduction(operation)};              \
    });                                                                                           \
  }                                                                                               \
  ORIEL_DEFINE(Get_accumulate)                                                                    \
  (const void* from, Count count, MPI_Datatype type, void* to, Count result_count,                \
   MPI_Datatype result_type, int rank, MPI_Aint at, Count target_count, MPI_Datatype target_type, \
   MPI_Op operation, MPI_Win handle __VA_OPT__(, MPI_Request* __VA_ARGS__)) {                     \
    const Call call(__func__, from, count, type, to, result_count, result_type, rank, at,         \
                    target_count, target_type, operation, handle __VA_OPT__(, __VA_ARGS__));      \
    return operate(call, handle, {__VA_ARGS__}, [&] {                                             \
      return Transfer{Kind::get_accumulate,                                                       \
                      rank,                                                                       \
                      {at, target_count, target_type},                                            \
                      side(from, count, type),                                                    \
                      side(to, result_count, result_type),                                        \
                      reduction_of(operation)};                                                   \
    });                                                                                           \
  }

// NOLINTEND(bugprone-macro-parentheses)

ORIEL_TRANSFERS(MPI_Put, MPI_Get, MPI_Accumulate, MPI_Get_accumulate, int)
ORIEL_TRANSFERS(MPI_Rput, MPI_Rget, MPI_Raccumulate, MPI_Rget_accumulate, int, request)
#if MPI_VERSION >= 4
ORIEL_TRANSFERS(MPI_Put_c, MPI_Get_c, MPI_Accumulate_c, MPI_Get_accumulate_c, MPI_Count)
ORIEL_TRANSFERS(MPI_Rput_c, MPI_Rget_c, MPI_Raccumulate_c, MPI_Rget_accumulate_c, MPI_Count,
                request)
#endif

ORIEL_DEFINE(MPI_Fetch_and_op)
(const void* from, void* to, MPI_Datatype type, int rank, MPI_Aint at, MPI_Op operation,
 MPI_Win handle) {
  const Call call(__func__, from, to, type, rank, at, operation, handle);
  return operate(call, handle, {}, [&] {
    if (!datatype_of(type).is_predefined) refuse(MPI_ERR_TYPE, "it takes only a predefined type");
    return Transfer{Kind::get_accumulate, rank,
                    {at, 1, type},        side(from, 1, type),
                    side(to, 1, type),    reduction_of(operation)};
  });
}

ORIEL_DEFINE(MPI_Compare_and_swap)
(const void* desired, const void* expected, void* to, MPI_Datatype type, int rank, MPI_Aint at,
 MPI_Win handle) {
  const Call call(__func__, desired, expected, to, type, rank, at, handle);
  return on_window(handle, call, [&](const Window& window) {
    const Datatype& known = datatype_of(type);
    const int element = known.element.type;
    if (!known.is_predefined || element < 0 || (element > ORIEL_UINT64 && element != ORIEL_BOOL)) {
      refuse(MPI_ERR_TYPE, "it takes only a predefined integer, logical or byte type");
    }
    if (rank == MPI_PROC_NULL) return;
    const Span target{offset_of(window, rank, at), static_cast<std::size_t>(known.exact.extent)};
    check(oriel_compare_swap_async(window.oriel, place_of(window, rank, target), expected, desired,
                                   to, element, nullptr, ORIEL_FOREVER));
  });
}
