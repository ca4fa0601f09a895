// Puts, gets and atomics.
#include "api/window/epoch_failure.hpp"

namespace oriel::detail {
namespace {

using dataplane::BiasedLock;

// The whole of a small put, for the thread that usually holds the engine.
[[gnu::always_inline]] inline bool put_quickly(EpochName name, const Operation& operation) {
  if (name.state == nullptr) return false;
  BiasedLock::Flag* flag = name.state->node->seat.try_as_favourite();
  if (flag == nullptr) return false;
  const bool written = is_open(name) && name.state->epoch.start_small_put(name.rank, operation);
  BiasedLock::lower(*flag);
  return written;
}

Errc attempt(EpochName name, const Operation& operation) {
  if (!is_open(name)) return Errc::no_epoch;
  return name.state->epoch.start(name.rank, operation, dataplane::this_thread());
}

const char* name_of(Operation::Kind kind) {
  constexpr std::array names{"put", "get", "accumulate", "get_accumulate", "compare_swap"};
  return names[static_cast<std::size_t>(kind)];
}

[[noreturn]] void fail(EpochName name, const Operation& operation, Errc cause) {
  let_go_after(name, cause);
  std::string what = fmt::format("{} on rank {}", name_of(operation.kind), name.rank);
  if (cause == Errc::out_of_range) {
    const rma::Layout& layout = name.state->epoch.layout();
    what += fmt::format(" of {} elements at index {}, where the window has {}",
                        operation.bytes / layout.element_size, operation.index,
                        layout.parts[name.rank].bytes / layout.element_size);
  } else if (cause == Errc::invalid_rank) {
    what += fmt::format(" in a group of {}", name.state->epoch.layout().parts.size());
  }
  raise(cause, what);
}

enum class Until { started, done_with_buffers };

[[gnu::noinline]] void run(EpochName name, const Operation& operation, Deadline deadline,
                           Until until) {
  Turn turn(node_of(name, name_of(operation.kind)).seat);
  Errc outcome = turn.wait(deadline, [&] { return attempt(name, operation); });
  const bool is_large = operation.bytes > eager_limit;
  const bool borrows = is_large || (operation.result != nullptr && operation.bytes != 0);
  if (outcome == success && borrows && until == Until::done_with_buffers) {
    const rma::Access& access = *name.state->epoch.access_to(name.rank);
    const std::uint64_t ticket = access.reads_asked();
    const unsigned losses = access.losses();
    outcome = turn.wait(deadline, [&] {
      if (!is_open(name)) return Errc::no_epoch;
      return is_large ? access.transferred(losses) : access.answered(ticket);
    });
  }
  if (outcome != success) fail(name, operation, outcome);
}

}  // namespace

void perform(EpochName name, const Operation& operation, Deadline deadline) {
  if (!put_quickly(name, operation)) run(name, operation, deadline, Until::done_with_buffers);
}

void start(EpochName name, const Operation& operation, Deadline deadline) {
  if (!put_quickly(name, operation)) run(name, operation, deadline, Until::started);
}

std::error_code try_start(EpochName name, const Operation& operation) noexcept {
  if (put_quickly(name, operation)) return {};
  if (name.state == nullptr) return Errc::no_epoch;
  if (operation.bytes > eager_limit) return Errc::too_large;
  Turn turn(name.state->node->seat);
  const Errc outcome = try_twice(turn, [&] { return attempt(name, operation); });
  let_go_after(name, outcome);
  return code_of(outcome);
}

}  // namespace oriel::detail
