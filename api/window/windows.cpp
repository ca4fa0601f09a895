// A window after its setup: queries, attach and detach, and freeing it.
#include <fmt/format.h>

#include <array>
#include <exception>

#include "api/window/collectives.hpp"
#include "api/window/epochs.hpp"

namespace oriel::detail {
namespace {

void throw_unreported(WindowState& window) {
  if (!window.unreported) return;
  window.node->note_reported(static_cast<Errc>(window.unreported->code().value()));
  throw Error(*std::exchange(window.unreported, std::nullopt));
}

void leave_group(WindowState& window) {
  window.sync.reset();
  Handles::release(window.group);
}

// The failure of an epoch's destructor, unless another call has reported the same cause.
std::optional<Error> take_uncollected(WindowState& window) {
  std::optional<Error> failure = std::exchange(window.unreported, std::nullopt);
  NodeState& node = *window.node;
  if (!failure || window.repeats_failure ||
      node.reported.covers(static_cast<Errc>(failure->code().value()),
                           node.runtime.endpoint().peers)) {
    return std::nullopt;
  }
  return failure;
}

// If ranks free two windows in opposite orders, only destructors see the mismatch, so they report
// it.
std::optional<Error> unseen_mismatch(const WindowState& window) {
  const auto& mismatch = window.sync->group().mismatch();
  if (!mismatch || mismatch->one.call != mismatch->other.call) return std::nullopt;
  return mismatch_error(*mismatch, "freeing a window");
}

// Leaves nothing of the window in the engine.
void dismantle(WindowState& window) {
  if (auto& first = window.node->windows.uncollected; !first) first = take_uncollected(window);
  for (rma::TargetRegion& neighbour : window.neighbours) window.target_side->withdraw(neighbour);
  leave_group(window);
  window.hook.unlink();
  window.node = nullptr;
}

std::string describe(const WindowState& window) {
  constexpr std::array flavours{"allocated", "created", "shared", "dynamic", "named"};
  return fmt::format("number {} ({}, {} bytes)", window.number,
                     flavours[static_cast<std::size_t>(window.flavour)], window.own.memory.size());
}

Errc wait_until_unused(WindowState& window, Deadline deadline) {
  if (window.flavour == Flavour::named) return success;
  return await_collective(window, {Call::Kind::free_window}, deadline);
}

const rma::Part& part_at(WindowState* window, Rank rank, const char* call) {
  check_rank(live(window), rank, call);
  return window->view.parts[rank];
}

// The offset of `index` in this rank's part of a dynamic window.
std::uint64_t offset_of_index(WindowState* window, std::size_t index, std::size_t bytes,
                              const char* call) {
  if (live(window).flavour != Flavour::dynamic) raise(Errc::wrong_flavour, call);
  std::uint64_t offset = 0;
  if (__builtin_mul_overflow(index, window->view.parts[window->group.rank()].unit, &offset) ||
      offset + bytes < offset) {
    throw Error(Errc::out_of_range,
                fmt::format("{} at index {}: a dynamic window ends at 2^64 bytes", call, index));
  }
  return offset;
}

}  // namespace

void Windows::close(WindowState& window) {
  window.withdraw();
  window.node->runtime.engine().transmit();
  window.is_freed = true;
  window.hook.unlink();
  closed_.push_back(window);
  sweep();
}

[[gnu::noinline]] void Windows::sweep() {
  for (auto next = closed_.begin(); next != closed_.end();) {
    WindowState& window = *next++;
    if (window.open_epochs != 0 ||
        window.node->runtime.endpoint().origin_side.is_finishing(&window.view))
      continue;
    dismantle(window);
    delete &window;
  }
}

std::string Windows::abandon_open() {
  constexpr std::size_t max_named = 8;
  epochs.for_each([](EpochState& epoch) {
    if (epoch.touched() != 0 && epoch.takes_locks()) abandon(epoch);
  });
  std::vector<std::string> names;
  std::size_t count = 0;
  for (WindowState& window : open_) {
    if (count <= max_named) names.push_back(count < max_named ? describe(window) : "and more");
    if (window.sync) revoke(window, Errc::peer_lost, window.group.rank());
    leave_group(window);
    ++count;
  }
  if (count == 0) return {};
  return fmt::format("rank {} left the job with {} {} not freed: {}",
                     open_.front().node->runtime.endpoint().peers.rank(), count,
                     count == 1 ? "window" : "windows", fmt::join(names, ", "));
}

void Windows::close_all() {
  closed_.clear_and_dispose([](WindowState* window) {
    dismantle(*window);
    delete window;
  });
  while (!open_.empty()) {
    open_.front().withdraw();
    dismantle(open_.front());
  }
}

void Windows::check_no_epochs(const char* call) const {
  for (const WindowState& window : open_) check_no_epoch(window, call);
  for (const WindowState& window : closed_) check_no_epoch(window, call);
}

void refuse_freed_window() { raise(Errc::window_freed, "call on a Window"); }

void refuse_part(const WindowState& window, const char* call, Rank rank) {
  raise(Errc::invalid_rank,
        fmt::format("{} rank {} in a group of {}", call, rank, window.view.parts.size()));
}

WindowState& live_in_group(WindowState* window, const char* call) {
  if (live(window).flavour == Flavour::named) raise(Errc::wrong_flavour, call);
  return *window;
}

[[gnu::noinline]] void refuse_epoch(WindowState& window) {
  if (!window.is_changing) throw_unreported(window);
  throw Error(Errc::epoch_open,
              "another thread is setting the window's options; begin the epoch afterwards");
}

void check_no_epoch(const WindowState& window, const char* call) {
  if (window.open_epochs != 0 || window.is_changing) raise(Errc::epoch_open, call);
}

void free_window(WindowState*& window, Deadline deadline) {
  const char* const call = "freeing a window";
  NodeState& node = *live(window).node;
  std::optional<Error> failure = node.executor.call([&] {
    check_no_epoch(*window, call);
    return std::exchange(window->unreported, std::nullopt);
  });
  const Errc outcome = wait_until_unused(*window, deadline);
  if (outcome != success && !failure) failure = collective_error(*window, outcome, call);
  node.executor.call([&] { node.windows.close(*std::exchange(window, nullptr)); });
  if (failure) throw_reported(node, *failure);
}

void drop_window(WindowState* window) noexcept {
  NodeState* node = window->node;
  if (node == nullptr) return delete window;
  if (node->birth.is_inherited()) return;
  const bool waits = std::uncaught_exceptions() <= window->exceptions_at_start;
  const Errc outcome = waits ? wait_until_unused(*window, {}) : success;
  const std::optional<Error> failure = node->executor.call([=] {
    std::optional<Error> uncollected = take_uncollected(*window);
    if (!uncollected && outcome != success) uncollected = unseen_mismatch(*window);
    if (!waits && window->sync) revoke(*window);
    node->windows.close(*window);
    return uncollected;
  });
  if (failure && waits) node->failure_handler(*failure);
}

std::size_t window_size(WindowState* window, Rank rank) {
  const rma::Part& part = part_at(window, rank, "the window's size at");
  return window->flavour == Flavour::dynamic ? 0 : part.bytes / window->element_size;
}

std::size_t displacement_unit(WindowState* window, Rank rank) {
  return part_at(window, rank, "the displacement unit at").unit;
}

Path window_path(WindowState* window, Rank rank) {
  if (part_at(window, rank, "the path to").mapped != nullptr) return Path::mapped;
  return window->view.remote.empty() ? Path::software : Path::hardware;
}

void* shared_base(WindowState* window, Rank rank) {
  const rma::Part& part = part_at(window, rank, "the shared memory of");
  if (window->flavour != Flavour::shared) raise(Errc::wrong_flavour, "a neighbour's memory");
  return (part.mapped != nullptr ? *part.mapped : window->own).memory.data();
}

void attach(WindowState* window, std::size_t index, std::span<std::byte> memory) {
  const std::uint64_t offset = offset_of_index(window, index, memory.size(), "attach");
  if (memory.empty()) throw Error(Errc::invalid_argument, "attach needs at least one byte");
  const Errc outcome = window->node->executor.call([=] {
    window->node->runtime.engine().throw_if_out_of_memory();
    return window->attach(offset, memory);
  });
  if (outcome == success) return;
  raise(outcome, fmt::format("attach of {} bytes at index {}", memory.size(), index));
}

void detach(WindowState* window, std::size_t index) {
  const std::uint64_t offset = offset_of_index(window, index, 0, "detach");
  if (window->node->executor.call([=] { return window->detach(offset); })) return;
  throw Error(Errc::not_attached,
              fmt::format("detach at index {}: no region was attached at that index", index));
}

// Incoming operations are applied by whoever holds the engine, so taking it orders them before this
// thread's loads. The memory fence does the same for stores by ranks that map the part.
void sync_window(WindowState* window) {
  dataplane::Executor& executor = live(window).node->executor;
  executor.poll();
  executor.call([window] { throw_unreported(*window); });
  __sync_synchronize();
}

Group& notifications(WindowState* window) { return live_in_group(window, "a notification").group; }

}  // namespace oriel::detail
