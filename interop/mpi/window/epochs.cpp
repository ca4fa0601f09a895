// Fences, posts and starts, locks and flushes.
#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <numeric>

#include "interop/mpi/window/window.hpp"

namespace oriel::mpi {
namespace {

unsigned promises_of(int assertion, int allowed) {
  if (assertion == 0) return 0;
  if ((assertion & ~allowed) != 0) refuse(MPI_ERR_ASSERT, "the call does not take that assertion");
  const auto promise = [assertion](int mode, unsigned bit) {
    return (assertion & mode) != 0 ? bit : 0;
  };
  return promise(MPI_MODE_NOCHECK, ORIEL_NO_CHECK) | promise(MPI_MODE_NOSTORE, ORIEL_NO_STORE) |
         promise(MPI_MODE_NOPUT, ORIEL_NO_PUT) | promise(MPI_MODE_NOPRECEDE, ORIEL_NO_PRECEDE) |
         promise(MPI_MODE_NOSUCCEED, ORIEL_NO_SUCCEED);
}

/// The few neighbours of a usual epoch need no heap.
using Ranks = boost::container::small_vector<int, 32>;

Ranks ranks_in(const Window& window, MPI_Group group) {
  if (group == MPI_GROUP_NULL) refuse(MPI_ERR_GROUP, "the group is null");
  int size = 0;
  check_host(PMPI_Group_size(group, &size));
  Ranks own(size);
  Ranks ranks(size);
  std::iota(own.begin(), own.end(), 0);
  if (size != 0)
    check_host(
        PMPI_Group_translate_ranks(group, size, own.data(), window.group.get(), ranks.data()));
  if (std::ranges::count(ranks, MPI_UNDEFINED) != 0)
    refuse(MPI_ERR_GROUP, "the group has a process that the window lacks");
  return ranks;
}

void note_epoch(const Window& window, bool is_active) noexcept {
  window.mutable_state->is_active.store(is_active, std::memory_order_relaxed);
}

enum class Flush { local, remote };

[[gnu::always_inline]] inline void flush_passive(const Window& window, Flush flush, int rank) {
  if (window.mutable_state->is_active.load(std::memory_order_relaxed)) {
    refuse(MPI_ERR_RMA_SYNC, "a flush needs a lock");
  }
  check(flush == Flush::remote ? oriel_flush(window.oriel, rank, ORIEL_FOREVER)
                               : oriel_flush_local(window.oriel, rank, ORIEL_FOREVER));
  window.progress_host_periodically();
}

[[gnu::always_inline]] inline void flush_one(const Window& window, Flush flush, int rank) {
  if (rank >= 0) return flush_passive(window, flush, rank);
  if (rank != MPI_PROC_NULL) refuse(MPI_ERR_RANK, "the rank is negative");
}

}  // namespace
}  // namespace oriel::mpi

using namespace oriel::mpi;

ORIEL_DEFINE(MPI_Win_fence)(int assertion, MPI_Win handle) {
  return on_window(handle, Call(__func__, assertion, handle), [=](const Window& window) {
    constexpr int allowed =
        MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED;
    check(oriel_fence(window.oriel, promises_of(assertion, allowed), ORIEL_FOREVER));
    note_epoch(window, true);
  });
}

ORIEL_DEFINE(MPI_Win_start)(MPI_Group group, int assertion, MPI_Win handle) {
  return on_window(handle, Call(__func__, group, assertion, handle), [=](const Window& window) {
    const Ranks ranks = ranks_in(window, group);
    check(oriel_start(window.oriel, ranks.data(), ranks.size(),
                      promises_of(assertion, MPI_MODE_NOCHECK)));
    note_epoch(window, true);
  });
}

ORIEL_DEFINE(MPI_Win_complete)(MPI_Win handle) {
  return on_window(handle, Call(__func__, handle), [](const Window& window) {
    check(oriel_complete(window.oriel, ORIEL_FOREVER));
  });
}

ORIEL_DEFINE(MPI_Win_post)(MPI_Group group, int assertion, MPI_Win handle) {
  return on_window(handle, Call(__func__, group, assertion, handle), [=](const Window& window) {
    constexpr int allowed = MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT;
    const Ranks ranks = ranks_in(window, group);
    check(oriel_post(window.oriel, ranks.data(), ranks.size(), promises_of(assertion, allowed)));
  });
}

ORIEL_DEFINE(MPI_Win_wait)(MPI_Win handle) {
  return on_window(handle, Call(__func__, handle), [](const Window& window) {
    check(oriel_wait_exposure(window.oriel, ORIEL_FOREVER));
  });
}

ORIEL_DEFINE(MPI_Win_test)(MPI_Win handle, int* is_over) {
  return on_window(handle, Call(__func__, handle, is_over), [=](const Window& window) {
    required(is_over) = 0;
    const int code = oriel_test_exposure(window.oriel, 0);
    if (code == ORIEL_WOULD_BLOCK) return progress_host();
    check(code);
    *is_over = 1;
  });
}

// Oriel may defer a lock, but the program may load from the host's shared memory as soon as this
// returns. For such a window, a flush waits until the lock is granted.
ORIEL_DEFINE(MPI_Win_lock)(int type, int rank, int assertion, MPI_Win handle) {
  return on_window(handle, Call(__func__, type, rank, assertion, handle),
                   [=](const Window& window) {
                     if (type != MPI_LOCK_SHARED && type != MPI_LOCK_EXCLUSIVE)
                       refuse(MPI_ERR_LOCKTYPE, "there is no such type of lock");
                     const unsigned promises = promises_of(assertion, MPI_MODE_NOCHECK);
                     if (rank == MPI_PROC_NULL) return;
                     check(oriel_lock(window.oriel, rank,
                                      type == MPI_LOCK_SHARED ? ORIEL_SHARED : ORIEL_EXCLUSIVE,
                                      promises, ORIEL_FOREVER));
                     note_epoch(window, false);
                     if (window.host_memory != MPI_WIN_NULL)
                       check(oriel_flush(window.oriel, rank, ORIEL_FOREVER));
                   });
}

ORIEL_DEFINE(MPI_Win_unlock)(int rank, MPI_Win handle) {
  return on_window(handle, Call(__func__, rank, handle), [=](const Window& window) {
    if (rank != MPI_PROC_NULL) check(oriel_unlock(window.oriel, rank, ORIEL_FOREVER));
    window.progress_host_periodically();
  });
}

// The locks are taken now and in rank order, since the program may load from its own part at once,
// and may nest exclusive locks elsewhere.
ORIEL_DEFINE(MPI_Win_lock_all)(int assertion, MPI_Win handle) {
  return on_window(handle, Call(__func__, assertion, handle), [=](const Window& window) {
    check(oriel_lock_all(window.oriel, ORIEL_IN_RANK_ORDER,
                         promises_of(assertion, MPI_MODE_NOCHECK), ORIEL_FOREVER));
    note_epoch(window, false);
  });
}

ORIEL_DEFINE(MPI_Win_unlock_all)(MPI_Win handle) {
  return on_window(handle, Call(__func__, handle), [](const Window& window) {
    check(oriel_unlock_all(window.oriel, ORIEL_FOREVER));
    window.progress_host_periodically();
  });
}

ORIEL_DEFINE(MPI_Win_flush)(int rank, MPI_Win handle) {
  return on_window(handle, Call(__func__, rank, handle),
                   [=](const Window& window) { flush_one(window, Flush::remote, rank); });
}
ORIEL_DEFINE(MPI_Win_flush_local)(int rank, MPI_Win handle) {
  return on_window(handle, Call(__func__, rank, handle),
                   [=](const Window& window) { flush_one(window, Flush::local, rank); });
}
ORIEL_DEFINE(MPI_Win_flush_all)(MPI_Win handle) {
  return on_window(handle, Call(__func__, handle), [](const Window& window) {
    flush_passive(window, Flush::remote, ORIEL_EVERY_RANK);
  });
}
ORIEL_DEFINE(MPI_Win_flush_local_all)(MPI_Win handle) {
  return on_window(handle, Call(__func__, handle), [](const Window& window) {
    flush_passive(window, Flush::local, ORIEL_EVERY_RANK);
  });
}

ORIEL_DEFINE(MPI_Win_sync)(MPI_Win handle) {
  return on_window(handle, Call(__func__, handle), [](const Window& window) {
    check(oriel_window_sync(window.oriel));
    window.progress_host_periodically();
  });
}
