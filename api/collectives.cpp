// A group's collectives.
#include "api/state.hpp"

namespace oriel {
namespace {

/// Runs the collective that `start(runner)` starts, and throws an error that names `call`.
template <class Start>
void run_collective(detail::GroupState& group, const char* call, Deadline deadline,
                    const Start& start) {
  check_has_collectives(group.node);
  // A `std::function` of a reference allocates nothing.
  const Errc outcome = with_messaging(group.node, [&](auto& messaging) {
    return messaging.run_collective(group.runner, deadline, std::cref(start));
  });
  if (outcome != success) fail_collective(group.node, group.runner, outcome, call);
}

}  // namespace

void detail::check_has_collectives(const NodeState& node) {
  if (node.role == transport::Role::rank) return;
  throw Error(Errc::invalid_argument,
              "a server and its clients have no collectives; use messages and named windows");
}

Error detail::mismatch_error(const collective::Mismatch& mismatch, std::string_view call) {
  return {code_of(mismatch.has_end() ? Errc::peer_lost : Errc::invalid_argument),
          fmt::format("{}: {}; all ranks must make the same collective calls, in the same order",
                      call, mismatch.describe())};
}

Error detail::collective_error(const NodeState& node, const collective::CollectiveRunner& runner,
                               Errc cause, std::string_view call) {
  if (cause == Errc::invalid_argument) {
    return {cause, fmt::format("{}: every rank must call the same collective with the same size, "
                               "from one thread at a time",
                               call)};
  }
  if (cause != Errc::timed_out && runner.mismatch()) {
    const Error named = mismatch_error(*runner.mismatch(), call);
    return runner.is_mismatch_known() ? Error(cause, named.what()) : named;
  }
  if (!collective::is_loss(cause)) return error(cause, call);
  const Rank rank = runner.failed_rank();
  const bool has_left = rank >= 0 && rank < runner.membership().size &&
                        node.runtime.endpoint().store.has_left(runner.members().job_rank(rank));
  if (!has_left) return error(cause, fmt::format("{} with rank {}", call, rank));
  return {code_of(cause),
          fmt::format("{} with rank {}: that rank called close or ~Node in its place; all "
                      "ranks must make the same collective calls",
                      call, rank)};
}

void detail::fail_collective(NodeState& node, collective::CollectiveRunner& runner, Errc cause,
                             std::string_view call) {
  throw node.executor.call([&] {
    Error failure = collective_error(node, runner, cause, call);
    const Rank rank = runner.failed_rank();
    const bool names_rank =
        collective::is_loss(cause) && rank >= 0 && rank < runner.membership().size;
    node.note_reported(cause, names_rank ? runner.members().job_rank(rank) : any_source);
    if (runner.mismatch()) node.note_reported(Errc::group_broken);
    runner.note_mismatch_known();
    return failure;
  });
}

void Group::barrier(Deadline deadline) {
  run_collective(detail::Handles::state(*this), "barrier", deadline,
                 [](collective::CollectiveRunner& runner) { return runner.start_barrier(); });
}

void Group::broadcast(Rank root, Buffer data, Deadline deadline) {
  detail::GroupState& state = detail::Handles::state(*this);
  if (root < 0 || root >= size_) {
    detail::raise(Errc::invalid_rank,
                  fmt::format("broadcast from rank {} in a group of {}", root, size_));
  }
  run_collective(state, "broadcast", deadline, [=](collective::CollectiveRunner& runner) {
    return runner.start_broadcast(root, data.bytes());
  });
}

void Group::allgather(ConstBuffer mine, Buffer all, Deadline deadline) {
  detail::GroupState& state = detail::Handles::state(*this);
  const std::size_t needed = mine.bytes().size() * size_;
  if (all.bytes().size() != needed) {
    throw Error(Errc::invalid_argument,
                fmt::format("allgather of {} bytes from each of {} ranks needs a buffer of {} "
                            "bytes, not {}",
                            mine.bytes().size(), size_, needed, all.bytes().size()));
  }
  run_collective(state, "allgather", deadline, [=](collective::CollectiveRunner& runner) {
    return runner.start_allgather(mine.bytes(), all.bytes());
  });
}

void Group::reduce_all(Buffer values, detail::Element element, Reduction reduction,
                       Deadline deadline) {
  detail::GroupState& state = detail::Handles::state(*this);
  if (!datatype::supports(element, reduction) || !datatype::combines(reduction)) {
    detail::raise(Errc::unsupported_reduction, "allreduce");
  }
  run_collective(state, "allreduce", deadline, [=](collective::CollectiveRunner& runner) {
    return runner.start_allreduce(values.bytes(), element, reduction);
  });
}

}  // namespace oriel
