// The choice of an algorithm for each kind of collective. `plan` is the way in.
#pragma once

#include "collective/algorithms/exchanges.hpp"
#include "collective/algorithms/pipelines.hpp"
#include "collective/algorithms/plan.hpp"
#include "collective/algorithms/trees.hpp"

namespace oriel::collective {

/// Plans one call. Short data takes few steps, and crosses between hosts only from one rank of
/// each. Long data takes the fewest bytes that each rank can send and receive.
class Planner {
 public:
  Planner(Schedule& schedule, const Topology& topology, const Arguments& arguments) noexcept
      : schedule_(schedule),
        topology_(topology),
        arguments_(arguments),
        all_(topology.all()),
        root_(arguments.root),
        input_(arguments.input.bytes()),
        output_(arguments.output.bytes()),
        element_size_(arguments.combiner.element_size),
        commutes_(arguments.combiner.commutes()),
        has_counts_(arguments.has_counts()) {}

  // In plan_data_movement.cpp.

  void barrier();
  void broadcast();
  void gather();
  void scatter();
  void allgather();
  void alltoall();
  void alltoallv(OnWrongSize on_wrong_size);

  // In plan_reductions.cpp.

  void reduce();
  void allreduce(MutableBytes values);
  void reduce_scatter();
  void scan(bool is_exclusive);

 private:
  static constexpr std::size_t kibibyte = 1024;

  /// Whether the data is worth a message or a step for each rank.
  [[nodiscard]] bool is_long(std::size_t bytes) const noexcept {
    return bytes > eager_limit && bytes / all_.size >= 2 * kibibyte;
  }
  [[nodiscard]] bool is_root() const noexcept { return all_.index == root_; }
  /// Whether the ranks of each host can work together, without changing the order of a reduction.
  [[nodiscard]] bool uses_two_levels() const noexcept {
    return topology_.has_two_levels() && (commutes_ || topology_.is_in_rank_order());
  }
  /// Bruck's algorithm has a rank send its own block many times, which is too much if that is far
  /// the longest. And a ring crosses to each host only once.
  [[nodiscard]] Rounds rounds_for(const Blocks& blocks) const noexcept {
    const bool is_uneven = has_counts_ && is_long(blocks.total());
    return is_uneven || topology_.has_two_levels() ? Rounds::ring : Rounds::doubling;
  }

  /// A block for each rank: of its count, or if there are none, of `size` bytes.
  Blocks blocks_for(std::span<const std::size_t> counts, std::size_t size = 0) {
    return {schedule_, all_.size,
            [&](Rank rank) { return has_counts_ ? counts[rank] * arguments_.unit : size; }};
  }
  MutableBytes copy_of(Bytes data) {
    const MutableBytes copy = schedule_.scratch(data.size());
    schedule_.copy(copy, data);
    return copy;
  }
  /// The ranks after the root, and then those before it.
  Subgroup all_but_root();
  /// This rank's place in the chain of all ranks in a tree's order, from its root outwards.
  [[nodiscard]] PipelineStage stage_in(const Tree& tree) const noexcept;
  template <class Plan>
  void for_each_slice(MutableBytes values, Plan plan);

  void allgather_blocks(const Blocks& blocks, MutableBytes data, std::optional<Bytes> own = {});
  void allgather_through_leaders(const Blocks& blocks);
  void reduce_blocks(const Blocks& blocks, MutableBytes values);
  void reduce_in_rank_order(Keep keep);
  void reduce_through_others(MutableBytes values);
  void allreduce_among(const Subgroup& subgroup, MutableBytes values);
  void alltoall_short(MutableBytes data);
  void scan_through_hosts();

  Schedule& schedule_;
  const Topology& topology_;
  const Arguments& arguments_;
  const Subgroup all_;
  const Rank root_;
  const Bytes input_;
  const MutableBytes output_;
  const std::size_t element_size_;
  const bool commutes_;
  const bool has_counts_;
};

}  // namespace oriel::collective
