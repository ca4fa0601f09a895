// A program's proxy for a connection that its dataplane process holds.
#pragma once

#include <vector>

#include "transport/relay/relay.hpp"

namespace oriel::transport {

class RelayPoller;

/// Frames are built here, at the size that the real connection takes. All connections share one
/// command ring. The dataplane always empties it, so a peer that has stopped holds up no other.
class RelayConnection final : public Connection, BulkTransfer {
 public:
  RelayConnection(Transport& transport, RelayPoller& poller, const EndpointParams& params,
                  Rank peer, Relay& relay) noexcept
      : Connection(transport, params, peer, *this), poller_(poller), relay_(relay) {}
  ~RelayConnection() override;

  [[nodiscard]] ConnectionStats stats() const noexcept override {
    return {.frames_sent = frames_sent_,
            .frames_received = frames_received_,
            .least_round_trip = least_round_trip_};
  }
  void connect() noexcept override;
  void fail(Errc cause) noexcept override;
  std::byte* reserve_frame() noexcept override {
    return credit_ != 0 && relay_.has_room() ? building_.data() : nullptr;
  }
  void send_frame(std::size_t size, const ZeroCopySegment& segment) noexcept override;
  [[nodiscard]] bool has_room_for_bulk() noexcept override {
    return bulk_budget_ > 0 && credit_ > relay_window / 8 && relay_.has_room();
  }
  bool service() override;
  bool on_tick(Time now) override;

  void on_completion(const RelayHeader& header, Bytes body);

 private:
  Plan plan(Bytes /*rest*/, std::size_t /*sent*/, bool /*allows_remote_read*/) noexcept override {
    return {Method::gather};
  }
  Ticket track_frame(bool /*ends_transfer*/) noexcept override { return relay_.next_ticket(); }
  [[nodiscard]] bool is_released(Ticket ticket) noexcept override;
  /// The ring has space for the segments, so they need no place in the private copy.
  void relocate(const void* owner, Relocation& /*relocation*/) noexcept override {
    relay_.copy_in_segments_of(owner);
  }
  [[nodiscard]] bool post_buffer(const Flow& flow, std::uint64_t position,
                                 MutableBytes to) override;
  void revoke_buffers(const Flow& flow) noexcept override;

  [[nodiscard]] RelayHeader command(RelayOp kind, std::uint8_t detail = 0) const noexcept {
    return {kind, detail, static_cast<std::uint16_t>(peer()), generation_};
  }
  [[nodiscard]] std::uint64_t unconfirmed_frames() noexcept override {
    return frames_sent_ - sent_before_open_ - delivered_;
  }
  void on_opened(const RelayHeader& header, Bytes body);
  void end(Errc cause) noexcept;

  RelayPoller& poller_;
  Relay& relay_;
  std::vector<std::byte> building_;
  std::size_t credit_ = 0;
  int bulk_budget_ = 0;
  std::uint16_t generation_ = 0;
  bool has_connected_ = false;
  bool has_posted_close_ = false;
  std::uint64_t frames_sent_ = 0;
  std::uint64_t frames_received_ = 0;
  std::uint64_t sent_before_open_ = 0;  // in earlier generations
  std::uint64_t delivered_ = 0;         // in this generation
  Duration least_round_trip_ = Duration::max();
};

}  // namespace oriel::transport
