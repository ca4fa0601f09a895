// A group under recovery. Its collectives are logged messages like any other.
#pragma once

#include <optional>

#include "collective/collective_runner.hpp"
#include "recovery/context.hpp"

namespace oriel::recovery {

class Incarnation;

/// They run in one level, since a replay must send the same messages wherever its rank restarts.
class LoggedGroup final : public collective::CollectiveRunner {
 public:
  LoggedGroup(Incarnation& incarnation, match::Members members, Rank job_rank, Context context)
      : CollectiveRunner(std::move(members), job_rank),
        incarnation_(incarnation),
        context_(context) {}

  [[nodiscard]] Context context() const noexcept { return context_; }

  /// Counts the program's handle and the group's open requests.
  std::size_t references = 1;
  /// What the last wildcard probe found. A following receive with the same pattern must get that
  /// message, even if a restart of another rank has changed the order of arrival in between.
  struct ProbeResult {
    Tag pattern_tag;
    Status found;
    bool is_in_prologue;
  };
  std::optional<ProbeResult> last_probe;

 private:
  /// Ranks agree on each call before it moves data, and messages never overtake, so one tag serves.
  static constexpr Tag tag = 0;

  base::Completion* send(Rank to, Bytes data) override;
  base::Completion& receive(Rank from, MutableBytes buffer) override;
  Check on_begun(const collective::Call& call) override;
  void choose_algorithm(collective::Schedule& schedule, const collective::Arguments& arguments,
                        collective::OnWrongSize on_wrong_size) override;
  void on_released() noexcept override;

  Incarnation& incarnation_;
  Context context_;
};

}  // namespace oriel::recovery
