// Stands for a connection that the dataplane process holds.
#pragma once

#include <vector>

#include "transport/relay/relay.hpp"

namespace oriel::transport {

/// Frames are built here, at the size that the real connection takes. All of a program's share one
/// ring, which the dataplane always empties, so a peer that has stopped holds up no other.
class RelayConnection final : public Connection {
 public:
  RelayConnection(Transport& transport, const EndpointParams& params, Rank peer,
                  Relay& relay) noexcept
      : Connection(transport, params, peer), relay_(relay) {}

  void connect() noexcept override;
  [[nodiscard]] bool has_room_for_bulk() noexcept override {
    return bulk_budget_ > 0 && credit_ > relay_window / 8 && relay_.has_room();
  }
  void close() noexcept override;
  void fail(Errc cause) noexcept override;
  void vacate() noexcept override;

  [[nodiscard]] bool post_buffer(const Flow& flow, std::uint64_t position,
                                 MutableBytes to) override;
  void revoke_buffers(const Flow& flow) noexcept override;

  [[nodiscard]] bool attaches_user_memory() const noexcept override { return true; }
  [[nodiscard]] Ticket next_ticket() const noexcept override { return relay_.next_ticket(); }
  [[nodiscard]] bool is_released(Ticket ticket) noexcept override {
    return relay_.is_released(ticket);
  }
  /// Whoever asks is about to take the bytes back, so they go to the ring at once.
  [[nodiscard]] const std::byte* first_attached(const void* owner) noexcept override {
    relay_.take_back(owner);
    return nullptr;
  }
  void move_attached(const void* /*owner*/, const std::byte* /*from*/,
                     const std::byte* /*to*/) noexcept override {}

  std::byte* reserve_frame() noexcept override;
  void send_frame(std::size_t size, const ZeroCopySegment& segment) noexcept override;

  bool service() override;
  bool on_tick(Time now) override;
  void check_liveness() noexcept override {}
  [[nodiscard]] ConnectionStats stats() const noexcept override;

  void on_note(const RelayHeader& header, Bytes body);

 private:
  [[nodiscard]] RelayHeader note(RelayOp kind, std::uint8_t detail = 0) const noexcept {
    return {kind, detail, static_cast<std::uint16_t>(peer()), generation_};
  }
  [[nodiscard]] std::uint64_t unconfirmed_frames() noexcept override {
    return frames_sent_ - sent_before_life_ - delivered_;
  }
  void on_news(const RelayHeader& header, Bytes body) noexcept;
  void end(Errc cause) noexcept;

  Relay& relay_;
  std::vector<std::byte> building_;
  std::size_t credit_ = 0;
  int bulk_budget_ = 0;
  std::uint16_t generation_ = 0;
  bool has_asked_ = false;
  bool closing_ = false;
  bool has_posted_close_ = false;
  std::uint64_t frames_sent_ = 0;
  std::uint64_t frames_received_ = 0;
  std::uint64_t sent_before_life_ = 0;
  std::uint64_t delivered_ = 0;  // in this life
};

}  // namespace oriel::transport
