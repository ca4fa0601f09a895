// Puts bulk data that arrives for a program straight into its buffers.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "transport/relay/relay_format.hpp"

namespace oriel::dataplane {

/// Whatever it does not place travels in the ring, so it is free to ignore an expectation.
class DirectPlacement {
 public:
  DirectPlacement(transport::RelaySegment& line, MutableBytes arena, int ranks)
      : line_(line), arena_(arena), answered_(ranks) {}

  /// False unless the place is in the arena.
  [[nodiscard]] bool expect(Rank peer, const transport::PostedBuffer& expectation);
  void forget(Rank peer, const transport::Flow& flow) noexcept;
  void forget(Rank peer) noexcept;
  /// For each command that the program began as a recall.
  void count_recall() noexcept { ++recalls_; }

  [[nodiscard]] std::uint64_t bytes_placed() const noexcept { return bytes_placed_; }

  /// Writes a run's records for the ring, with a `placed` for each that has landed. They are no
  /// longer than they were. Returns their end, or null if they are malformed.
  std::byte* pass_on(Rank peer, const transport::RunHeader& run, Bytes records, std::byte* to);

 private:
  static constexpr std::size_t most_places = 4096;
  static constexpr std::uint32_t most_slots = 1024;

  using FlowKey = std::tuple<Rank, transport::Service, std::uint32_t, std::uint32_t>;
  struct Place {
    std::uint64_t position;  ///< Of `room`'s start in its flow.
    MutableBytes room;
  };
  /// A flow's places are in the order of their positions.
  using Places = std::multimap<FlowKey, Place>;

  static FlowKey key_of(Rank peer, const transport::Flow& flow) noexcept {
    return {peer, flow.service, flow.channel, flow.message};
  }
  std::byte* pass_on_piece(Rank peer, std::uint32_t context, std::uint8_t kind, Bytes body,
                           std::byte* to);
  std::byte* pass_on_reply(Rank peer, std::uint32_t slot, std::uint8_t kind, Bytes body,
                           std::byte* to);
  /// `position` is that of `data` in its flow, if that is not simply where the last piece ended.
  bool land(const FlowKey& flow, std::optional<std::uint64_t> position, Bytes data);

  transport::RelaySegment& line_;
  MutableBytes arena_;
  std::uint32_t recalls_ = 0;
  std::uint64_t bytes_placed_ = 0;
  Places places_;
  std::vector<std::vector<std::uint64_t>> answered_;  // bytes in this epoch, by peer and slot
};

}  // namespace oriel::dataplane
