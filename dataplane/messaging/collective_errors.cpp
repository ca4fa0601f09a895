#include "dataplane/messaging/collective_errors.hpp"

#include <fmt/core.h>

#include "dataplane/messaging/errors.hpp"

namespace oriel::dataplane {
namespace {

// The job's rank whose loss is the cause, or `any_source`.
Rank lost_rank_of(const collective::CollectiveRunner& runner, Errc cause) noexcept {
  const Rank rank = runner.failed_rank();
  const bool names_rank =
      collective::is_loss(cause) && rank >= 0 && rank < runner.membership().size;
  return names_rank ? runner.members().job_rank(rank) : any_source;
}

}  // namespace

Error mismatch_error(const collective::Mismatch& mismatch, std::string_view call) {
  return {code_of(mismatch.has_end() ? Errc::peer_lost : Errc::invalid_argument),
          fmt::format("{}: {}; all ranks must make the same collective calls, in the same order",
                      call, mismatch.describe())};
}

Error collective_error(const NodeCore& node, const collective::CollectiveRunner& runner, Errc cause,
                       std::string_view call) {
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
  const Rank lost = lost_rank_of(runner, cause);
  if (lost == any_source || !node.runtime.endpoint().store.has_left(lost)) {
    return error(cause, fmt::format("{} with rank {}", call, runner.failed_rank()));
  }
  return {code_of(cause),
          fmt::format("{} with rank {}: that rank called close or ~Node in its place; all "
                      "ranks must make the same collective calls",
                      call, runner.failed_rank())};
}

Error collective_error(const NodeCore& node, const collective::Operation& operation, Errc cause) {
  const collective::CollectiveRunner& runner = operation.runner();
  const std::string call = operation.call.name();
  return cause == Errc::invalid_argument && runner.mismatch()
             ? mismatch_error(*runner.mismatch(), call)
             : collective_error(node, runner, cause, call);
}

void note_reported(NodeCore& node, collective::CollectiveRunner& runner, Errc cause) {
  node.uncollected_collectives.note_known(runner);
  node.note_reported(cause, lost_rank_of(runner, cause));
  if (runner.mismatch()) node.note_reported(Errc::group_broken);
}

void note_if_uncollected(NodeCore& node, base::Completion& request) {
  const collective::Operation* operation = collective::Operation::from(&request);
  if (operation == nullptr || request.error == success) return;
  node.uncollected_collectives.add(*operation, {collective_error(node, *operation, request.error),
                                                lost_rank_of(operation->runner(), request.error)});
}

}  // namespace oriel::dataplane
