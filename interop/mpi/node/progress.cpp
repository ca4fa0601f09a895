#include "interop/mpi/node/progress.hpp"

#include <dlfcn.h>
#include <sched.h>

#include <cstdlib>
#include <string_view>
#include <thread>

#include "interop/mpi/node/node.hpp"
#include "interop/mpi/node/poll_schedule.hpp"
#include "interop/mpi/node/requests.hpp"

namespace oriel::mpi {
namespace {

constexpr std::string_view no_standby = ",standby=off";

// MPICH holds its lock while it makes progress, and has each request poll for itself.
#ifdef OPEN_MPI
constexpr MpiNode::Completion hook_completion = MpiNode::Completion::now;
#else
constexpr MpiNode::Completion hook_completion = MpiNode::Completion::deferred;
#endif

/// Who polls the engine when the host's hook does not.
enum class BackgroundPoller { nobody, standby_thread, pinned_thread };

std::atomic<BackgroundPoller> background_poller = BackgroundPoller::standby_thread;
std::atomic<bool> has_hook = false;
/// Stays set from the first window on, since a freed window's last frames may need retransmitting.
std::atomic<bool> has_windows = false;
/// Ranks that map each other's parts send frames only to synchronise, and then poll for themselves.
std::atomic<bool> has_unmapped_windows = false;
std::atomic<bool> is_oversubscribed = false;
PollSchedule schedule;
/// A request that never completes, so that testing it always runs the host's progress loop. A probe
/// would not do: MPICH answers one on a communicator of one process without any.
GeneralizedRequest* pending_request = nullptr;

std::string_view progress_variable() {
  const char* mode = std::getenv("ORIEL_PROGRESS");
  return mode != nullptr ? mode : "";
}

// An iteration of the host's loop may cost a system call, so this keeps polling while frames move.
bool poll_burst() noexcept {
  constexpr int max_polls = 64;
  constexpr int max_empty_polls = 8;
  if (!MpiNode::poll_all(hook_completion)) return false;
  if (MpiNode::has_requests()) return true;
  for (int polls = 0, empty_polls = 0; polls < max_polls && empty_polls < max_empty_polls; ++polls)
    empty_polls = MpiNode::poll_all(hook_completion) ? 0 : empty_polls + 1;
  return true;
}

// MPICH never yields, so a rank that waits in it would keep a window's target, or the holder of a
// lock, from the core for a whole time slice.
void yield_periodically() noexcept {
  thread_local unsigned idle_iterations = 0;
  if (++idle_iterations % 16 == 0) std::this_thread::yield();
}

[[gnu::noinline]] bool poll_for_host() noexcept {
  has_hook.store(true, std::memory_order_relaxed);
  const bool is_in_use = has_windows.load(std::memory_order_relaxed);
  const BackgroundPoller poller = background_poller.load(std::memory_order_relaxed);
  const bool is_only_poller = is_in_use && poller == BackgroundPoller::nobody;
  const bool serves = is_in_use && poller == BackgroundPoller::standby_thread &&
                      has_unmapped_windows.load(std::memory_order_relaxed);
  const bool yields = is_in_use && is_oversubscribed.load(std::memory_order_relaxed);
  const bool moved = (is_only_poller || serves || MpiNode::has_requests()) && poll_burst();
  if (yields && !moved) yield_periodically();
  moved || yields || is_only_poller ? schedule.note_traffic() : schedule.note_silence();
  return moved;
}

/// Runs in every iteration of the host's progress loop. Returns how many events there were, 1 or 0.
[[gnu::always_inline]] inline int on_host_progress() noexcept {
  const bool completes = hook_completion == MpiNode::Completion::now && MpiNode::has_requests();
  return (schedule.is_due() || completes) && poll_for_host() ? 1 : 0;
}

#if defined(OPEN_MPI)

// Only Open MPI's internal headers declare these.
void change_hook(const char* how) noexcept {
  using Hook = int (*)();
  if (void* change = ::dlsym(RTLD_DEFAULT, how))
    reinterpret_cast<int (*)(Hook)>(change)(on_host_progress);
}
void add_hook() { change_hook("opal_progress_register"); }
void remove_hook() noexcept { change_hook("opal_progress_unregister"); }

#elif defined(ORIEL_HAS_MPIX_ASYNC)

std::atomic<bool> is_hook_done = false;

void add_hook() {
  const auto hook = [](MPIX_Async_thing /*thing*/) -> int {
    on_host_progress();
    return is_hook_done.load(std::memory_order_relaxed) ? MPIX_ASYNC_DONE : MPIX_ASYNC_NOPROGRESS;
  };
  check_host(PMPIX_Async_start(hook, nullptr, MPIX_STREAM_NULL));
}
void remove_hook() noexcept { is_hook_done = true; }

#else

// The hook is `ucp_worker_progress`, below.
void add_hook() {}
void remove_hook() noexcept {}

#endif

}  // namespace

void start_progress() {
  pending_request = &GeneralizedRequest::make(MPI_WIN_NULL);
  add_hook();
  has_hook = false;
  schedule.note_traffic();
  progress_host();
  if (progress_variable().starts_with("pinned"))
    background_poller = BackgroundPoller::pinned_thread;
  if (progress_variable().find(no_standby) != std::string_view::npos && has_hook)
    background_poller = BackgroundPoller::nobody;
}

void stop_progress() noexcept {
  has_windows = false;
  remove_hook();
  MPI_Request request = pending_request->request();
  std::exchange(pending_request, nullptr)->complete(ORIEL_OK);
  PMPI_Request_free(&request);
}

// With neither a hook nor the standby thread, a rank that waits in the host would answer nobody.
std::string progress_option() {
  const std::string_view mode = progress_variable();
  const std::size_t at = mode.find(no_standby);
  if (background_poller == BackgroundPoller::nobody || at == std::string_view::npos) return {};
  return "progress=" + std::string(mode).erase(at, no_standby.size());
}

// Open MPI yields by itself when oversubscribed.
void detect_oversubscription([[maybe_unused]] MPI_Comm communicator) {
#ifndef OPEN_MPI
  cpu_set_t cores{};
  ::sched_getaffinity(0, sizeof cores, &cores);
  MPI_Comm neighbours = MPI_COMM_NULL;
  int ranks = 0;
  check_host(
      PMPI_Comm_split_type(communicator, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &neighbours));
  check_host(PMPI_Comm_size(neighbours, &ranks));
  check_host(PMPI_Allreduce(MPI_IN_PLACE, &cores, sizeof cores, MPI_BYTE, MPI_BOR, neighbours));
  check_host(PMPI_Comm_free(&neighbours));
  if (CPU_COUNT(&cores) != 0 && ranks > CPU_COUNT(&cores)) is_oversubscribed = true;
#endif
}

void expect_windows() noexcept {
  has_windows = true;
  if (background_poller == BackgroundPoller::nobody || is_oversubscribed) schedule.note_traffic();
}

void expect_traffic() noexcept {
  has_unmapped_windows = true;
  schedule.note_traffic();
}

void progress_host() noexcept {
  static const auto get_status = ORIEL_HOST(MPI_Request_get_status);
  int is_over = 0;
  if (pending_request != nullptr)
    get_status(pending_request->request(), &is_over, MPI_STATUS_IGNORE);
}

}  // namespace oriel::mpi

#if defined(ORIEL_HAS_MPIX_ASYNC)
// MPICH waits for the hook to end before it deletes any attribute.
ORIEL_DEFINE(MPI_Finalize)() {
  oriel::mpi::remove_hook();
  return ORIEL_HOST(MPI_Finalize)();
}
#elif !defined(OPEN_MPI)
// An older MPICH takes no hook. One that is built on UCX calls this in every iteration of its
// progress loop, though.
extern "C" unsigned ucp_worker_progress(void* worker) {
  static const auto in_ucx = reinterpret_cast<unsigned (*)(void*)>(
      oriel::mpi::next_definition("ucp_worker_progress", "libucp.so.0"));
  oriel::mpi::on_host_progress();
  return in_ucx(worker);
}
#endif
