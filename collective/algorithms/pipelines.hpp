// Pipelines, which pass long data down a chain of ranks in segments. Each rank receives it once and
// sends it once, and passes one segment on while the next arrives.
#pragma once

#include <optional>

#include "collective/algorithms/schedule.hpp"

namespace oriel::collective {

/// A rank's place in a chain.
struct PipelineStage {
  std::optional<Rank> from;
  std::optional<Rank> to;
  int ranks;  ///< Decides the segments' size, so all ranks of the chain must give the same.
};

void broadcast_along(Schedule& schedule, const PipelineStage& stage, MutableBytes data);

/// Where the partial result that comes in stands to this rank's values.
enum class Incoming { on_the_left, on_the_right };
/// What those values become.
enum class Keep { own, incoming, result };

/// Each rank combines its values with what comes in, and passes the result on.
void reduce_along(Schedule& schedule, const PipelineStage& stage, MutableBytes values,
                  std::size_t element_size, Incoming side, Keep keep);
/// For the rank at which such a chain both begins and ends. It sends its values to `stage.to`, and
/// replaces them with the result that comes back from `stage.from`.
void reduce_around(Schedule& schedule, const PipelineStage& stage, MutableBytes values,
                   std::size_t element_size);

}  // namespace oriel::collective
