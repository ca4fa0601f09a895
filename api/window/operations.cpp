// Puts, gets and atomics.
#include <array>

#include "api/layout.hpp"
#include "api/window/epochs.hpp"
#include "rma/mapped/load_store.hpp"

namespace oriel::detail {
namespace {

using Kind = Operation::Kind;
using Started = rma::Epoch::Started;

const char* name_of(const Operation& operation) {
  constexpr std::array names{"put", "get", "accumulate", "get_accumulate", "compare_swap"};
  return names[static_cast<std::size_t>(operation.kind)];
}

bool has_layouts(const Operation& operation) noexcept {
  return operation.target_layout != nullptr || operation.operand_layout != nullptr ||
         operation.result_layout != nullptr;
}

bool is_atomic(const Operation& operation) noexcept {
  return operation.kind != Kind::put && operation.kind != Kind::get;
}

bool is_supported(const Operation& operation) noexcept {
  if (operation.kind == Kind::compare_swap) return datatype::is_integer(operation.element);
  return !is_atomic(operation) || datatype::supports(operation.element, operation.reduction);
}

rma::Typemaps typemaps_of(const Operation& operation) {
  if (!is_supported(operation)) raise(Errc::unsupported_reduction, name_of(operation));
  if (!has_layouts(operation)) return {};
  const auto share = [](const Layout* layout) {
    return layout != nullptr ? LayoutState::share(*layout) : nullptr;
  };
  rma::Typemaps typemaps{share(operation.target_layout), share(operation.operand_layout),
                         share(operation.result_layout)};
  if (!typemaps.target) return typemaps;
  if (typemaps.target->size() != operation.bytes) {
    throw Error(Errc::invalid_argument,
                fmt::format("{} of {} bytes, where the target's layout covers {}; make them equal",
                            name_of(operation), operation.bytes, typemaps.target->size()));
  }
  if (is_atomic(operation) && !typemaps.target->keeps_whole(datatype::size_of(operation.element))) {
    throw Error(Errc::invalid_argument,
                fmt::format("{}: the target's layout cuts elements apart; measure it in elements",
                            name_of(operation)));
  }
  return typemaps;
}

[[noreturn]] void fail(EpochName name, const Operation& operation, Errc cause) {
  std::string what = fmt::format("{} on rank {}", name_of(operation), name.rank);
  if (cause == Errc::out_of_range) {
    const WindowState& window = *state_of(name).owner;
    const std::size_t reach =
        operation.target_layout != nullptr ? operation.target_layout->extent() : operation.bytes;
    what += fmt::format(" of {} elements at index {}, where the window has {}",
                        reach / window.element_size, operation.index,
                        window.view.parts[name.rank].bytes / window.element_size);
  } else if (cause == Errc::invalid_rank) {
    what += fmt::format(" in a group of {}", state_of(name).window().parts.size());
  }
  raise(cause, what);
}

const rma::Atomics& atomics_of(EpochName name) noexcept {
  return *static_cast<const rma::Atomics*>(
      mapped_target(name)->atomics.load(std::memory_order_acquire));
}

// A program may spin on an atomic read, waiting for a rank that needs this engine.
void poll_if_needed(EpochName name, const Operation& operation) noexcept {
  if (operation.result != nullptr &&
      mapped_target(name)->needs_polling.load(std::memory_order_relaxed)) [[unlikely]] {
    state_of(name).node->executor.poll_in_passing();
  }
}

/// False unless the epoch has published the target, and the operation lies within it.
bool apply_if_mapped(EpochName name, const Operation& operation,
                     const rma::Typemaps& typemaps) noexcept {
  std::byte* place = mapped_address(name, operation.index,
                                    typemaps.target ? typemaps.target->extent() : operation.bytes);
  if (place == nullptr) return false;
  if (operation.bytes != 0) rma::apply(operation, typemaps, place, atomics_of(name));
  poll_if_needed(name, operation);
  return true;
}

// An atomic on one mapped word.
[[gnu::always_inline]] inline bool apply_to_mapped_word(EpochName name,
                                                        const Operation& operation) noexcept {
  if (operation.bytes != sizeof(std::uint64_t) || !is_atomic(operation)) return false;
  std::byte* place = mapped_address(name, operation.index, sizeof(std::uint64_t));
  if (place == nullptr) return false;
  rma::apply_to_word(operation, place, atomics_of(name));
  poll_if_needed(name, operation);
  return true;
}

/// When a call returns: at once, at once with a request, or once the buffers may be reused.
enum class Until { started, requested, done_with_buffers };

// Starts a contiguous operation at once, if this thread can take the engine's biased lock with no
// atomic instruction. A read whose result the caller waits for takes the general path.
[[gnu::always_inline]] inline bool try_fast_path(EpochName name, const Operation& operation,
                                                 Until until) {
  if (name.state == nullptr || has_layouts(operation) || !is_supported(operation)) return false;
  if (apply_to_mapped_word(name, operation)) return true;
  return (until == Until::started || operation.result == nullptr) &&
         state_of(name).node->executor.call_if_cheap(
             [&] { return is_current(name) && state_of(name).start_eager(name.rank, operation); });
}

/// Never reaches the program. The wait for a post can be part of a deadlock, so it is left to
/// `await_post`, and other operations pay nothing for watching it.
constexpr Errc not_posted{-1};

/// Starts one operation, and waits as `until` says. `Executor::run` repeats `step` with the engine.
class OperationCommand {
 public:
  OperationCommand(EpochName name, const Operation& operation, const rma::Typemaps& typemaps,
                   Until until) noexcept
      : name_(name), operation_(operation), typemaps_(typemaps), until_(until) {}

  Errc step() {
    Errc outcome = started_.op == nullptr ? start() : success;
    if (started_.op != nullptr && until_ == Until::done_with_buffers) {
      if (!started_.op->done) return Errc::would_block;
      outcome = started_.op->error;
      drop_op();
    }
    if (outcome != success) return_buffers_after(name_, outcome);
    return outcome;
  }
  /// Likewise, but gives `not_posted` if that is what it would wait for.
  Errc step_if_posted() {
    const Errc outcome = step();
    const bool awaits_post = outcome == Errc::would_block && is_current(name_) &&
                             state_of(name_).awaited_post(name_.rank) != nullptr;
    return awaits_post ? not_posted : outcome;
  }
  void expire() {
    return_buffers_after(name_, Errc::timed_out);
    if (started_.op != nullptr) drop_op();
  }

  /// Afterwards, in the caller's thread: applies the operation if its target turned out to be
  /// mapped.
  [[nodiscard]] Errc finish(Errc outcome) const noexcept {
    if (outcome != success || !started_.is_mapped || operation_.bytes == 0) return outcome;
    return apply_if_mapped(name_, operation_, typemaps_) ? success : Errc::no_epoch;
  }
  [[nodiscard]] rma::PendingOp* op() const noexcept { return started_.op; }

 private:
  Errc start() {
    if (!is_current(name_)) return Errc::no_epoch;
    EpochState& state = state_of(name_);
    const Errc outcome =
        state.start(name_.rank, operation_, typemaps_, thread_, until_ != Until::started, started_);
    if (state.window().config.coalescing_size == 0) state.node->runtime.engine().transmit();
    return outcome;
  }
  void drop_op() { std::exchange(started_.op, nullptr)->give_up(); }

  EpochName name_;
  const Operation& operation_;
  const rma::Typemaps& typemaps_;
  Until until_;
  const void* thread_ = dataplane::this_thread();
  Started started_;
};

/// The general path. Under `Until::requested` it returns the operation, unless that is complete.
[[gnu::noinline]] rma::PendingOp* issue(EpochName name, const Operation& operation,
                                        Deadline deadline, Until until) {
  NodeState& node = node_of(name, name_of(operation));
  const rma::Typemaps typemaps = typemaps_of(operation);
  if (apply_if_mapped(name, operation, typemaps)) return nullptr;
  OperationCommand command(name, operation, typemaps, until);
  const Errc outcome = command.finish(node.executor.run(
      deadline, [&command] { return command.step_if_posted(); }, [&command] { command.expire(); }));
  if (outcome == success) return command.op();
  if (outcome != not_posted) fail(name, operation, outcome);
  if (await_post(name, deadline) != success) fail(name, operation, Errc::timed_out);
  return issue(name, operation, deadline, until);
}

}  // namespace

[[gnu::flatten]] bool try_append_put(EpochName name, std::size_t index, const void* values,
                                     std::size_t bytes) noexcept {
  return name.state != nullptr && state_of(name).node->executor.call_if_cheap([=] {
    return is_current(name) &&
           state_of(name).append_put(name.rank, index,
                                     {static_cast<const std::byte*>(values), bytes});
  });
}

void perform(EpochName name, const Operation& operation, Deadline deadline) {
  constexpr Until until = Until::done_with_buffers;
  if (!try_fast_path(name, operation, until)) issue(name, operation, deadline, until);
}

void start(EpochName name, const Operation& operation, Deadline deadline) {
  constexpr Until until = Until::started;
  if (!try_fast_path(name, operation, until)) issue(name, operation, deadline, until);
}

Request request(EpochName name, const Operation& operation, Deadline deadline) {
  constexpr Until until = Until::requested;
  rma::PendingOp* op =
      try_fast_path(name, operation, until) ? nullptr : issue(name, operation, deadline, until);
  return Handles::request(*state_of(name).node, op);
}

std::error_code try_start(EpochName name, const Operation& operation) noexcept try {
  if (try_fast_path(name, operation, Until::started)) return {};
  if (name.state == nullptr) return Errc::no_epoch;
  if (operation.bytes > eager_limit) return Errc::too_large;
  if (!is_supported(operation)) return Errc::unsupported_reduction;
  const rma::Typemaps contiguous;
  if (apply_if_mapped(name, operation, contiguous)) return {};
  OperationCommand command(name, operation, contiguous, Until::started);
  return code_of(command.finish(
      try_twice(state_of(name).node->executor, [&command] { return command.step(); })));
} catch (const Error& heap_full) {
  return heap_full.code();
}

void put_notify(EpochName name, const Operation& put, Tag tag, Deadline deadline) {
  if (tag == any_tag) refuse_any_tag();
  NodeState& node = node_of(name, "put_notify");
  if (node.runtime.role() != transport::Role::rank) raise(Errc::wrong_flavour, "put_notify");
  const auto check = [](Failure failure) {
    if (failure.cause != success) throw error_for(failure, "put_notify");
  };
  // Flush first, so that an earlier operation's `not_attached` is not taken for this put's.
  if (is_current(name) && state_of(name).owner->flavour == Flavour::dynamic) {
    check(await_flush(name, Reach::remote, deadline));
  }
  perform(name, put, deadline);
  check(await_order(name, deadline));
  try {
    state_of(name).owner->group.send(name.rank, tag, {}, deadline);
  } catch (const Error& failure) {
    node.executor.call(
        [&] { return_buffers_after(name, static_cast<Errc>(failure.code().value())); });
    throw;
  }
}

std::size_t covered(const Layout& layout, std::size_t room) {
  if (layout.extent() <= room) return layout.size();
  throw Error(Errc::invalid_argument,
              fmt::format("the layout reaches {} bytes into memory of {}; pass all that it spans",
                          layout.extent(), room));
}

}  // namespace oriel::detail
