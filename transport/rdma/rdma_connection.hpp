// A connection over an RDMA link.
#pragma once

#include <optional>

#include "pools/eager_ring.hpp"
#include "transport/connection.hpp"
#include "transport/keepalive.hpp"
#include "transport/rdma/remote_buffers.hpp"

namespace oriel::transport {

class RdmaPoller;

/// The link loses nothing, but a frame can arrive in two ways: by a send into the shared receive
/// queue, or by an RDMA write into an eager ring. One sequence keeps the two in order. The credit
/// window is the size of the ring, so a frame's slot is free whenever the frame may be sent.
class RdmaConnection final : public Connection, BulkTransfer {
 public:
  RdmaConnection(Transport& transport, RdmaPoller& poller, const EndpointParams& params,
                 drivers::rdma::Link& link, Responder responder);
  ~RdmaConnection() override;

  [[nodiscard]] bool has_room_for_bulk() noexcept override {
    return bulk_budget_ > 0 && link_.is_open() && next_ - acknowledged_ < window - window / 8;
  }
  void fail(Errc cause) noexcept override;
  void set_backpressure(Backpressure backpressure) noexcept override {
    is_paused_ = backpressure != Backpressure::none;
  }
  [[nodiscard]] ConnectionStats stats() const noexcept override {
    return {frames_sent_, frames_received_, 0, {}, next_ - acknowledged_};
  }

  std::byte* reserve_frame() noexcept override;
  void send_frame(std::size_t size, const ZeroCopySegment& segment) noexcept override;

  bool service() override;
  bool on_tick(Time now) override;
  void check_liveness() noexcept override;

  // For the poller.

  /// Delivers a burst, and returns how many frames that was.
  std::size_t receive();
  /// Whether frames may become deliverable without a completion.
  [[nodiscard]] bool needs_polling() const noexcept {
    return ring_ != nullptr || !waiting_.empty();
  }
  /// Asks the peer to stop writing to its eager ring, if it has one. It must earn the next anew.
  void revoke_ring() noexcept;

  base::ListHook polled_hook;

 private:
  static constexpr Sequence window = pools::EagerRing::slot_count;

  Plan plan(Bytes rest, std::size_t sent, bool allows_remote_read) noexcept override;
  Ticket track_frame(bool /*ends_transfer*/) noexcept override { return next_; }
  [[nodiscard]] bool is_released(Ticket ticket) noexcept override {
    return offered_.is_released(static_cast<Sequence>(ticket));
  }
  void relocate(const void* owner, Relocation& relocation) noexcept override {
    if (!offered_.relocate(owner, relocation)) fail(Errc::cannot_pin);
  }
  [[nodiscard]] bool fetch(MutableBytes to) noexcept override;
  void cancel_fetch() noexcept override { reader_.cancel(); }

  // Sending and closing, in rdma_send.cpp.
  [[nodiscard]] std::uint64_t unconfirmed_frames() noexcept override;
  void note_drained() noexcept;
  void post(pools::FragmentPtr frame, std::size_t size, RdmaFrame kind) noexcept;
  bool post_control(RdmaFrame kind, Bytes body = {}) noexcept;
  bool post_pending_control() noexcept;

  // Receiving, in rdma_receive.cpp.
  void take_arrivals();
  bool on_acknowledgement(Sequence acknowledged) noexcept;
  bool on_frame(Bytes frame, pools::Fragment* fragment);
  bool on_body(RdmaFrame kind, Bytes body, pools::Fragment* fragment);
  [[nodiscard]] bool can_revoke_ring() const noexcept {
    return ring_ != nullptr && !ring_control_ && !has_revoked_ring_;
  }
  void release_ring() noexcept;

  RdmaPoller& poller_;
  drivers::rdma::Link& link_;
  // Until the link opens, only the peer's engine can answer, and not its device.
  Duration first_contact_timeout_;
  Keepalive keepalive_;

  pools::FragmentPtr building_;
  Sequence next_ = first_sequence;
  Sequence acknowledged_ = first_sequence;
  std::uint64_t frames_drained_ = 0;  // of `frames_sent_`, those known to be in the peer's device
  int bulk_budget_ = 0;
  std::optional<pools::RemoteAddress> remote_ring_;
  bool has_sent_ = false;  // since the last check of liveness
  bool has_sent_close_ = false;
  RemoteBufferTable offered_;

  pools::FragmentQueue waiting_;  // from the receive queue, until their turn
  Sequence expected_ = first_sequence;
  Sequence reported_ = first_sequence;
  bool owes_acknowledgement_ = false;
  bool owes_ring_return_ = false;
  bool is_paused_ = false;
  std::uint64_t frames_sent_ = 0;
  std::uint64_t frames_received_ = 0;

  pools::EagerRing* ring_ = nullptr;
  std::optional<RdmaFrame> ring_control_;  // an offer or a revocation, to be sent
  bool has_revoked_ring_ = false;
  unsigned small_frame_rate_ = 0;  // small frames received, halved at each check of liveness

  // Of the frame being delivered.
  RemoteBufferDescriptor descriptor_{};
  bool is_deferred_ = false;
  RemoteBufferReader reader_;
};

}  // namespace oriel::transport
