// A group's collectives.
#include "api/state.hpp"

namespace oriel {

Errc detail::try_barrier(GroupState& state, Deadline deadline) {
  return try_collective(state, deadline,
                        [](collective::Team& team) { return team.start_barrier(); });
}

Error detail::collective_error(const collective::Team& team, Errc cause, std::string_view call) {
  if (cause == Errc::invalid_argument) {
    return {cause, fmt::format("{}: every rank must call the same collective with the same size, "
                               "from one thread at a time",
                               call)};
  }
  if (collective::is_loss(cause)) {
    return error(cause, fmt::format("{} with rank {}", call, team.culprit()));
  }
  return error(cause, call);
}

namespace {

template <class Start>
void run(detail::GroupState& state, const char* call, Deadline deadline, Start start) {
  const Errc outcome = detail::try_collective(state, deadline, start);
  if (outcome != success) throw detail::collective_error(state.team, outcome, call);
}

}  // namespace

void Group::barrier(Deadline deadline) {
  detail::GroupState& state = detail::Handles::state(*this);
  const Errc outcome = detail::try_barrier(state, deadline);
  if (outcome != success) throw detail::collective_error(state.team, outcome, "barrier");
}

void Group::broadcast(Rank root, Buffer data, Deadline deadline) {
  detail::GroupState& state = detail::Handles::state(*this);
  if (root < 0 || root >= size_) {
    detail::raise(Errc::invalid_rank,
                  fmt::format("broadcast from rank {} in a group of {}", root, size_));
  }
  run(state, "broadcast", deadline,
      [=](collective::Team& team) { return team.start_broadcast(root, data.bytes()); });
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
  run(state, "allgather", deadline,
      [=](collective::Team& team) { return team.start_allgather(mine.bytes(), all.bytes()); });
}

void Group::reduce_all(Buffer values, detail::Element element, Reduction reduction,
                       Deadline deadline) {
  detail::GroupState& state = detail::Handles::state(*this);
  if (!collective::supports(element, reduction) || !collective::combines(reduction)) {
    detail::raise(Errc::unsupported_reduction, "allreduce");
  }
  run(state, "allreduce", deadline, [=](collective::Team& team) {
    return team.start_allreduce(values.bytes(), element, reduction);
  });
}

}  // namespace oriel
