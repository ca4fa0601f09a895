// Direct data placement: writes arriving bulk data straight into the buffers that a client posted.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <oriel/types.hpp>
#include <tuple>
#include <vector>

#include "transport/relay/relay_format.hpp"

namespace oriel::dataplane {

/// Data that is not placed travels through the completion ring, so any posted buffer may be
/// ignored.
class DirectPlacement {
 public:
  DirectPlacement(transport::RelaySegment& segment, MutableBytes arena, int ranks)
      : segment_(segment), arena_(arena), reply_bytes_(ranks) {}

  /// False unless the buffer lies in the arena.
  [[nodiscard]] bool post(Rank peer, const transport::PostedBuffer& posted);
  void forget(Rank peer, const transport::Flow& flow) noexcept;
  void forget(Rank peer) noexcept;
  /// Call it for each command that revokes buffers. Nothing is placed while the client has begun
  /// more revocations than were counted here.
  void count_revocation() noexcept { ++revocations_; }

  [[nodiscard]] std::uint64_t bytes_placed() const noexcept { return bytes_placed_; }

  /// Copies a run's records to `to`, replacing each whose data it has placed by a `placed` record.
  /// The result is never longer. Returns its end, or null if the records are malformed.
  std::byte* forward(Rank peer, const transport::RunHeader& run, Bytes records, std::byte* to);

 private:
  static constexpr std::size_t most_buffers = 4096;
  static constexpr std::uint32_t most_slots = 1024;

  using FlowKey = std::tuple<Rank, transport::Service, std::uint32_t, std::uint32_t>;
  struct Buffer {
    std::uint64_t position;  ///< Of `room`'s start in its flow.
    MutableBytes room;
  };
  /// A flow's buffers are in the order of their positions.
  using Buffers = std::multimap<FlowKey, Buffer>;

  static FlowKey key_of(Rank peer, const transport::Flow& flow) noexcept {
    return {peer, flow.service, flow.channel, flow.message};
  }
  std::byte* place_message_data(Rank peer, std::uint32_t context,
                                const transport::RecordHeader& header, Bytes body, std::byte* to);
  std::byte* place_reply(Rank peer, std::uint32_t slot, const transport::RecordHeader& header,
                         Bytes body, std::byte* to);
  /// `position` is that of `data` in its flow. Without it, `data` follows the previous piece.
  bool place(const FlowKey& flow, std::optional<std::uint64_t> position, Bytes data);

  transport::RelaySegment& segment_;
  MutableBytes arena_;
  std::uint32_t revocations_ = 0;
  std::uint64_t bytes_placed_ = 0;
  Buffers buffers_;
  std::vector<std::vector<std::uint64_t>> reply_bytes_;  // in this epoch, by peer and slot
};

}  // namespace oriel::dataplane
