// Puts, gets and atomics.
#include "transfer.hpp"

namespace oriel::mpi {
namespace {

using Kind = Transfer::Kind;

/// `describe()` gives the transfer. With `request` it is one of the request-based calls.
template <class Describe>
[[gnu::always_inline]] inline int operate(const char* call, MPI_Win handle,
                                          std::optional<MPI_Request*> request, Describe describe) {
  return on_window(
      handle, call, [&](const Window& window) __attribute__((always_inline)) {
        if (!request) return start(window, describe, nullptr);
        required(*request) = MPI_REQUEST_NULL;
        if (describe().rank != MPI_PROC_NULL &&
            window.changing->is_active.load(std::memory_order_relaxed)) {
          refuse(MPI_ERR_RMA_SYNC, "a request-based call needs a lock");
        }
        oriel_request started{};
        start(window, describe, &started);
        **request = window.fabric->follow(started, handle);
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

/// The four transfers, with counts of type `Count`. The last
/// arguments are the parameters from the window on.
#define ORIEL_TRANSFERS(Put, Get, Accumulate, Get_accumulate, Count, request, ...)            \
  int Put(const void* from, Count count, MPI_Datatype type, int rank, MPI_Aint at,            \
          Count its_count, MPI_Datatype its_type, __VA_ARGS__) {                              \
    return operate(__func__, handle, request, [&] {                                           \
      return Transfer{Kind::put, rank, {at, its_count, its_type}, side(from, count, type)};   \
    });                                                                                       \
  }                                                                                           \
  int Get(void* to, Count count, MPI_Datatype type, int rank, MPI_Aint at, Count its_count,   \
          MPI_Datatype its_type, __VA_ARGS__) {                                               \
    return operate(__func__, handle, request, [&] {                                           \
      return Transfer{Kind::get, rank, {at, its_count, its_type}, {}, side(to, count, type)}; \
    });                                                                                       \
  }                                                                                           \
  int Accumulate(const void* from, Count count, MPI_Datatype type, int rank, MPI_Aint at,     \
                 Count its_count, MPI_Datatype its_type, MPI_Op operation, __VA_ARGS__) {     \
    return operate(__func__, handle, request, [&] {                                           \
      return Transfer{Kind::accumulate,        rank, {at, its_count, its_type},               \
                      side(from, count, type), {},   updating_reduction(operation)};          \
    });                                                                                       \
  }                                                                                           \
  int Get_accumulate(const void* from, Count count, MPI_Datatype type, void* to,              \
                     Count result_count, MPI_Datatype result_type, int rank, MPI_Aint at,     \
                     Count its_count, MPI_Datatype its_type, MPI_Op operation, __VA_ARGS__) { \
    return operate(__func__, handle, request, [&] {                                           \
      return Transfer{Kind::get_accumulate,                                                   \
                      rank,                                                                   \
                      {at, its_count, its_type},                                              \
                      side(from, count, type),                                                \
                      side(to, result_count, result_type),                                    \
                      reduction_of(operation)};                                               \
    });                                                                                       \
  }

// NOLINTEND(bugprone-macro-parentheses)

ORIEL_TRANSFERS(MPI_Put, MPI_Get, MPI_Accumulate, MPI_Get_accumulate, int, std::nullopt,
                MPI_Win handle)
ORIEL_TRANSFERS(MPI_Rput, MPI_Rget, MPI_Raccumulate, MPI_Rget_accumulate, int, request,
                MPI_Win handle, MPI_Request* request)
#if MPI_VERSION >= 4
ORIEL_TRANSFERS(MPI_Put_c, MPI_Get_c, MPI_Accumulate_c, MPI_Get_accumulate_c, MPI_Count,
                std::nullopt, MPI_Win handle)
ORIEL_TRANSFERS(MPI_Rput_c, MPI_Rget_c, MPI_Raccumulate_c, MPI_Rget_accumulate_c, MPI_Count,
                request, MPI_Win handle, MPI_Request* request)
#endif

int MPI_Fetch_and_op(const void* from, void* to, MPI_Datatype type, int rank, MPI_Aint at,
                     MPI_Op operation, MPI_Win handle) {
  return operate(__func__, handle, std::nullopt, [&] {
    if (!datatype_of(type).is_predefined) refuse(MPI_ERR_TYPE, "it takes only a predefined type");
    return Transfer{Kind::get_accumulate, rank,
                    {at, 1, type},        side(from, 1, type),
                    side(to, 1, type),    reduction_of(operation)};
  });
}

int MPI_Compare_and_swap(const void* desired, const void* expected, void* to, MPI_Datatype type,
                         int rank, MPI_Aint at, MPI_Win handle) {
  return on_window(handle, __func__, [&](const Window& window) {
    const Datatype& known = datatype_of(type);
    const int element = known.element.type;
    if (!known.is_predefined || element < 0 || (element > ORIEL_UINT64 && element != ORIEL_BOOL)) {
      refuse(MPI_ERR_TYPE, "it takes only a predefined integer, logical or byte type");
    }
    if (rank == MPI_PROC_NULL) return;
    check(oriel_compare_swap_async(window.oriel, oriel_at(rank, offset_of(window, rank, at)),
                                   expected, desired, to, element, nullptr, ORIEL_FOREVER));
  });
}
