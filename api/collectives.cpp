// A group's collectives: checks their arguments, and runs or starts them.
#include "api/state.hpp"

namespace oriel {
namespace {

using collective::Arguments;

/// Throws the error for the first argument that is wrong.
class CollectiveChecker {
 public:
  CollectiveChecker(const Arguments& arguments, collective::GroupMembership self) noexcept
      : arguments_(arguments), self_(self) {}

  void check() const {
    using enum Arguments::Kind;
    const Bytes input = arguments_.input.bytes();
    const Bytes output = arguments_.output.bytes();
    if (arguments_.root < 0 || arguments_.root >= self_.size) {
      const bool is_source = arguments_.kind == broadcast || arguments_.kind == scatter;
      detail::raise(Errc::invalid_rank,
                    fmt::format("{} {} rank {} in a group of {}", name(), is_source ? "from" : "to",
                                arguments_.root, self_.size));
    }
    switch (arguments_.kind) {
      case barrier:
      case broadcast:
        return;
      case gather:
        return check_blocks(input, output, self_.rank == arguments_.root);
      case scatter:
        return check_blocks(output, input, self_.rank == arguments_.root);
      case allgather:
        return check_blocks(input, output, true);
      case alltoall:
        return check_alltoall(input, output);
      case reduce_scatter:
        check_reduction();
        return check_blocks(output, input, true);
      case allreduce:
      case reduce:
      case scan:
      case exclusive_scan:
        return check_reduction();
    }
  }

 private:
  [[nodiscard]] std::string name() const { return collective::Call::of(arguments_).name(); }
  [[noreturn]] void refuse(std::string_view problem) const {
    throw Error(Errc::invalid_argument, fmt::format("{} {}", name(), problem));
  }

  void check_reduction() const {
    const detail::Combiner& combiner = arguments_.combiner;
    if (combiner.is_built_in() && (!datatype::supports(combiner.element, combiner.reduction) ||
                                   !datatype::combines(combiner.reduction))) {
      detail::raise(Errc::unsupported_reduction, name());
    }
    const auto check_whole = [&](std::size_t bytes) {
      if (bytes % combiner.element_size == 0) return;
      refuse(fmt::format(
          "of {} bytes, which is no whole number of elements of {}; give sizes in bytes", bytes,
          combiner.element_size));
    };
    check_whole(arguments_.output.bytes().size());
    for (const std::size_t count : arguments_.counts) check_whole(count * arguments_.unit);
  }

  /// The bytes of all their blocks.
  [[nodiscard]] std::size_t total_of(Counts counts) const {
    if (std::ssize(counts) != self_.size) {
      refuse(fmt::format("needs a count for each of {} ranks, not {} counts", self_.size,
                         counts.size()));
    }
    std::size_t total = 0;
    for (const std::size_t count : counts) {
      std::size_t bytes = 0;
      if (__builtin_mul_overflow(count, arguments_.unit, &bytes) ||
          __builtin_add_overflow(total, bytes, &total)) {
        refuse("has counts that add up to more than any buffer can hold");
      }
    }
    return total;
  }
  void check_size(Bytes buffer, std::size_t needed, const char* purpose) const {
    if (buffer.size() == needed) return;
    refuse(
        fmt::format("needs a buffer of {} bytes for {}, not {}", needed, purpose, buffer.size()));
  }

  void check_blocks(Bytes mine, Bytes all, bool uses_all) const {
    std::size_t total = mine.size() * self_.size;
    if (arguments_.has_counts()) {
      total = total_of(arguments_.counts);
      check_size(mine, arguments_.counts[self_.rank] * arguments_.unit, "this rank's block");
    }
    if (uses_all) check_size(all, total, "the blocks of all ranks");
  }

  void check_alltoall(Bytes outgoing, Bytes incoming) const {
    if (arguments_.has_counts()) {
      check_size(outgoing, total_of(arguments_.counts), "the outgoing blocks");
    } else if (outgoing.size() % self_.size != 0) {
      refuse(fmt::format("of {} bytes, which is not an equal block for each of {} ranks",
                         outgoing.size(), self_.size));
    }
    check_size(incoming,
               arguments_.has_counts() ? total_of(arguments_.incoming_counts) : outgoing.size(),
               "the incoming blocks");
  }

  const Arguments& arguments_;
  collective::GroupMembership self_;
};

detail::GroupState& checked_state(const Group& group, const Arguments& arguments) {
  detail::GroupState& state = detail::Handles::state(group);
  check_has_collectives(state.node);
  CollectiveChecker(arguments, state.runner.membership()).check();
  return state;
}

}  // namespace

void detail::check_has_collectives(const NodeState& node) {
  if (node.role == transport::Role::rank) return;
  throw Error(Errc::invalid_argument,
              "a server and its clients have no collectives; use messages and named windows");
}

void detail::fail_collective(NodeState& node, collective::CollectiveRunner& runner, Errc cause,
                             std::string_view call) {
  throw node.executor.call([&] {
    Error failure = collective_error(node, runner, cause, call);
    dataplane::note_reported(node, runner, cause);
    runner.note_mismatch_known();
    return failure;
  });
}

void Group::run(const Arguments& collective, Deadline deadline) {
  detail::GroupState& state = checked_state(*this, collective);
  const Errc outcome = with_messaging(state.node, [&](auto& messaging) {
    return messaging.run_collective(
        state.runner, deadline, [&collective](auto& runner) { return runner.start(collective); });
  });
  if (outcome == success) return;
  fail_collective(state.node, state.runner, outcome, collective::Call::of(collective).name());
}

Request Group::start(const Arguments& collective) {
  detail::GroupState& state = checked_state(*this, collective);
  return detail::Handles::request(
      state.node, &state.node.messaging->start_collective(state.runner, collective));
}

}  // namespace oriel
