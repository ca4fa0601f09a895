#include "api/window/options.hpp"

#include <limits>

#include "api/window/collectives.hpp"
#include "api/window/offload.hpp"
#include "base/scope_exit.hpp"

namespace oriel::detail {
namespace {

std::optional<Error> outside(const char* name, std::size_t value, std::size_t least,
                             std::size_t most) {
  if (value >= least && value <= most) return std::nullopt;
  return Error(Errc::bad_option, fmt::format("the window option {} is {}; choose from {} to {}",
                                             name, value, least, most));
}

const char* difference(const Vote& a, const Vote& b) {
  if (a.no_locks != b.no_locks) return "no_locks";
  if (a.word_atomics != b.word_atomics) return "word_atomics";
  return a.receive_buffers != b.receive_buffers ? "receive_buffers" : nullptr;
}

std::optional<Error> fault_in_change(const WindowOptions& before, const WindowOptions& after) {
  if (before.word_atomics == after.word_atomics &&
      before.displacement_unit == after.displacement_unit) {
    return fault_in(after);
  }
  return Error(Errc::bad_option,
               "word_atomics and displacement_unit cannot change; set them when making the window");
}

}  // namespace

WindowOptions overlay(const WindowOptions& base, const WindowOptions& changes) {
  const auto pick = [&](auto field) { return changes.*field ? changes.*field : base.*field; };
  return {pick(&WindowOptions::no_locks),        pick(&WindowOptions::accumulate_ordering),
          pick(&WindowOptions::word_atomics),    pick(&WindowOptions::coalescing_size),
          pick(&WindowOptions::receive_buffers), pick(&WindowOptions::displacement_unit)};
}

std::optional<Error> fault_in(const WindowOptions& options) {
  if (auto fault =
          outside("coalescing_size", *options.coalescing_size, 0, rma::max_coalescing_size)) {
    return fault;
  }
  if (auto fault =
          outside("receive_buffers", *options.receive_buffers, 1, rma::max_receive_buffers)) {
    return fault;
  }
  return outside("displacement_unit", *options.displacement_unit, 1,
                 std::numeric_limits<std::uint32_t>::max());
}

Vote vote_for(const WindowOptions& options, const std::optional<Error>& fault) {
  return {static_cast<std::uint32_t>(fault ? fault->code().value() : 0),
          static_cast<std::uint32_t>(*options.no_locks),
          static_cast<std::uint32_t>(*options.word_atomics),
          static_cast<std::uint32_t>(*options.receive_buffers)};
}

void count_votes(std::span<const Vote> votes, const std::optional<Error>& own_fault,
                 const char* call) {
  if (own_fault) throw Error(*own_fault);
  for (std::size_t rank = 0; rank < votes.size(); ++rank) {
    if (votes[rank].error == 0) continue;
    raise(static_cast<Errc>(votes[rank].error.value()),
          fmt::format("{} failed on rank {}", call, rank));
  }
  for (std::size_t rank = 1; rank < votes.size(); ++rank) {
    if (const char* name = difference(votes[0], votes[rank])) {
      throw Error(Errc::bad_option,
                  fmt::format("{}: the option {} differs on ranks 0 and {}; give all one value",
                              call, name, rank));
    }
  }
}

void put_in_force(WindowState& window, const WindowOptions& options) noexcept {
  const std::size_t credit = *options.receive_buffers * eager_limit;
  window.options = options;
  window.view.config = {.credit = credit,
                        .coalescing_size = *options.coalescing_size,
                        .orders_atomics = *options.accumulate_ordering,
                        .is_dynamic = window.flavour == Flavour::dynamic,
                        .by_word = *options.word_atomics};
  window.own.credit = credit;
  for (rma::TargetRegion& neighbour : window.neighbours) neighbour.credit = credit;
}

WindowOptions window_options(WindowState* window) {
  return live(window).node->executor.call([window] { return window->options; });
}

// The barrier keeps each origin from using a credit that its target has not raised yet.
void set_window_options(WindowState* window, const WindowOptions& options, Deadline deadline) {
  const char* const call = "setting a window's options";
  dataplane::Executor& executor = live_in_group(window, call).node->executor;
  const WindowOptions before = executor.call([&] {
    check_no_epoch(*window, call);
    window->is_changing = true;
    return window->options;
  });
  const base::ScopeExit reopen{[&] { executor.call([window] { window->is_changing = false; }); }};
  const WindowOptions after = overlay(before, options);
  const std::optional<Error> fault = fault_in_change(before, after);
  count_votes(
      exchange(*window, vote_for(after, fault), Call::Kind::set_window_options, call, deadline),
      fault, call);
  executor.call([&] {
    put_in_force(*window, after);
    lodge(*window);
  });
  const Errc outcome = try_barrier(*window, Call::Kind::set_window_options, deadline);
  if (outcome != success) fail_together(*window, outcome, call);
}

}  // namespace oriel::detail
