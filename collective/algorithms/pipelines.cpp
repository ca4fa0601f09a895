#include "collective/algorithms/pipelines.hpp"

#include <algorithm>
#include <bit>

namespace oriel::collective {
namespace {

// Short segments fill the chain sooner, and long ones take fewer round trips. The best size is the
// geometric mean of the data's size for each hop, and of what a wire carries in a round trip.
std::size_t segment_size(const PipelineStage& stage, std::size_t bytes, std::size_t element_size) {
  constexpr std::size_t round_trip = std::size_t{64} << 10;
  constexpr std::size_t longest = std::size_t{1} << 20;
  const std::size_t mean = std::size_t{1} << std::bit_width(bytes / stage.ranks * round_trip) / 2;
  return std::max<std::size_t>(std::min(mean, longest) / element_size, 1) * element_size;
}

MutableBytes segment_at(MutableBytes data, std::size_t offset, std::size_t size) {
  return data.subspan(offset, std::min(size, data.size() - offset));
}

// For each segment of `data`, receives into `room_for(segment)` and sends `process(segment)`.
template <class RoomFor, class Process>
void run_pipeline(Schedule& schedule, const PipelineStage& stage, MutableBytes data,
                  std::size_t size, RoomFor room_for, Process process) {
  for (std::size_t offset = 0; offset < data.size(); offset += size) {
    const MutableBytes segment = segment_at(data, offset, size);
    if (stage.from) schedule.receive(*stage.from, room_for(segment));
    schedule.wait();
    const Bytes outgoing = stage.from ? process(segment) : segment;
    if (stage.to) schedule.send(*stage.to, outgoing);
  }
  schedule.wait();
}

}  // namespace

void broadcast_along(Schedule& schedule, const PipelineStage& stage, MutableBytes data) {
  const auto in_place = [](MutableBytes segment) { return segment; };
  run_pipeline(schedule, stage, data, segment_size(stage, data.size(), 1), in_place, in_place);
}

void reduce_along(Schedule& schedule, const PipelineStage& stage, MutableBytes values,
                  std::size_t element_size, Incoming side, Keep keep) {
  const std::size_t size = segment_size(stage, values.size(), element_size);
  const MutableBytes incoming_room = schedule.scratch(size);
  const MutableBytes result_room = schedule.scratch(size);
  const auto room_for = [&](MutableBytes own) { return incoming_room.first(own.size()); };
  run_pipeline(schedule, stage, values, size, room_for, [&](MutableBytes own) {
    const MutableBytes incoming = room_for(own);
    const bool is_own_left = side == Incoming::on_the_right;
    const MutableBytes result =
        is_own_left && keep == Keep::result ? own : result_room.first(own.size());
    schedule.copy(result, is_own_left ? own : incoming);
    schedule.combine(result, is_own_left ? incoming : own);
    if (keep != Keep::own) schedule.copy(own, keep == Keep::result ? result : incoming);
    return result;
  });
}

// Each other rank holds a segment for one step, so its result is due that many steps after it left.
void reduce_around(Schedule& schedule, const PipelineStage& stage, MutableBytes values,
                   std::size_t element_size) {
  const std::size_t size = segment_size(stage, values.size(), element_size);
  const std::size_t in_flight = (stage.ranks - 1) * size;
  for (std::size_t offset = 0; offset < values.size() + in_flight; offset += size) {
    if (offset >= in_flight)
      schedule.receive(*stage.from, segment_at(values, offset - in_flight, size));
    if (offset < values.size()) schedule.send(*stage.to, segment_at(values, offset, size));
    schedule.wait();
  }
}

}  // namespace oriel::collective
