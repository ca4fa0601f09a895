// A group under recovery. Its collectives are logged messages like any other.
#pragma once

#include <optional>

#include "collective/collective_runner.hpp"
#include "recovery/context.hpp"

namespace oriel::recovery {

class Incarnation;

class LoggedGroup final : public collective::CollectiveRunner {
 public:
  LoggedGroup(Incarnation& session, match::Members members, Rank job_rank, Context context)
      : CollectiveRunner(std::move(members), job_rank), session_(session), context_(context) {}

  [[nodiscard]] Context context() const noexcept { return context_; }

  /// The program's handle, and its operations.
  std::size_t users = 1;
  /// What a wildcard probe has just seen. A receive that asks alike must get that message, although
  /// a meeting may have changed the order of arrival.
  struct ProbeResult {
    Tag asked;
    Status found;
    bool is_in_prologue;
  };
  std::optional<ProbeResult> sighting;

 private:
  /// Ranks agree on each call before it moves data, and messages never overtake, so one tag serves.
  static constexpr Tag tag = 0;

  base::Completion* send(Rank to, Bytes data) override;
  base::Completion& receive(Rank from, MutableBytes buffer) override;
  Check on_begun(const collective::Call& call) override;

  Incarnation& session_;
  Context context_;
};

}  // namespace oriel::recovery
