// A connection over an RDMA link.
#pragma once

#include <optional>

#include "pools/eager_ring.hpp"
#include "transport/connection.hpp"
#include "transport/keepalive.hpp"
#include "transport/rdma/remote_buffers.hpp"

namespace oriel::transport {

/// The link loses nothing, but a frame has two ways to come: through the shared receive queue, or
/// written into an eager ring. Both share one sequence, which keeps their order, and one window of
/// credit, which is the ring's size: so a frame's slot is free whenever it may be sent at all.
class RdmaConnection final : public Connection {
 public:
  RdmaConnection(Transport& transport, const EndpointParams& params, drivers::rdma::Link& link,
                 Responder responder);

  [[nodiscard]] bool has_room_for_bulk() noexcept override {
    return bulk_budget_ > 0 && link_.is_open() && next_ - acknowledged_ < window - window / 8;
  }
  void close() noexcept override;
  void fail(Errc cause) noexcept override;
  void set_backpressure(Backpressure backpressure) noexcept override {
    is_shut_ = backpressure != Backpressure::none;
  }
  [[nodiscard]] ConnectionStats stats() const noexcept override {
    return {frames_sent_, frames_received_, 0, {}, next_ - acknowledged_};
  }

  [[nodiscard]] std::size_t least_loan() const noexcept override { return eager_limit + 1; }
  [[nodiscard]] std::size_t remote_buffer_size() const noexcept override { return loan_.size; }
  [[nodiscard]] bool fetch(MutableBytes to) noexcept override;
  void cancel_fetch() noexcept override { borrower_.recall(); }

  [[nodiscard]] std::optional<std::size_t> room_for_loan(Bytes rest,
                                                         std::size_t sent) noexcept override;
  [[nodiscard]] Ticket next_ticket() const noexcept override { return next_; }
  [[nodiscard]] bool is_released(Ticket ticket) noexcept override {
    return lender_.is_released(static_cast<Sequence>(ticket));
  }
  [[nodiscard]] const std::byte* first_attached(const void* owner) noexcept override {
    return lender_.first_attached(owner);
  }
  void move_attached(const void* owner, const std::byte* from,
                     const std::byte* to) noexcept override {
    if (!lender_.move(owner, from, to)) fail(Errc::cannot_pin);
  }

  std::byte* reserve_frame() noexcept override;
  void send_frame(std::size_t size, const ZeroCopySegment& segment) noexcept override;

  bool service() override;
  bool on_tick(Time now) override;
  void check_liveness() noexcept override;

  // For the link watch.

  /// Delivers a burst, and returns how many frames that was.
  std::size_t receive();
  /// Whether frames may turn up with no news from the link.
  [[nodiscard]] bool needs_polling() const noexcept {
    return ring_ != nullptr || !waiting_.empty();
  }

  base::ListHook polled_hook;

 private:
  static constexpr Sequence window = pools::EagerRing::slot_count;

  // Sending, and the end, in rdma_send.cpp.
  [[nodiscard]] std::uint64_t unconfirmed_frames() noexcept override;
  void note_drained() noexcept;
  void post(pools::FragmentPtr frame, std::size_t size, RdmaFrame kind) noexcept;
  bool post_control(RdmaFrame kind, Bytes body = {}) noexcept;
  bool post_what_is_owed() noexcept;

  // Receiving, in rdma_receive.cpp.
  void take_arrivals();
  bool on_acknowledgement(Sequence acknowledged) noexcept;
  bool on_frame(Bytes frame, pools::Fragment* fragment);
  bool on_body(RdmaFrame kind, Bytes body, pools::Fragment* fragment);
  void give_up_ring() noexcept;

  drivers::rdma::Link& link_;
  // Until the link opens, only the peer's engine can answer, and not its device.
  Duration first_contact_timeout_;
  Keepalive keepalive_;

  pools::FragmentPtr building_;
  Sequence next_ = first_sequence;
  Sequence acknowledged_ = first_sequence;
  std::uint64_t frames_drained_ = 0;  // of `frames_sent_`, those known to be in the peer's device
  int bulk_budget_ = 0;
  std::optional<pools::RemoteAddress> peers_ring_;
  bool has_sent_ = false;  // since the last check of liveness
  bool closing_ = false;
  bool has_said_farewell_ = false;
  RemoteBufferTable lender_;

  pools::FragmentQueue waiting_;  // from the receive queue, for their turn
  Sequence expected_ = first_sequence;
  Sequence reported_ = first_sequence;
  bool owes_acknowledgement_ = false;
  bool owes_ring_return_ = false;
  bool is_shut_ = false;
  std::uint64_t frames_sent_ = 0;
  std::uint64_t frames_received_ = 0;

  pools::EagerRing* ring_ = nullptr;
  std::optional<RdmaFrame> ring_news_;  // an offer or a recall, to be sent
  bool has_recalled_ring_ = false;
  unsigned heat_ = 0;  // small frames received, halved at each check of liveness

  // Of the frame being delivered.
  RemoteBufferDescriptor loan_{};
  bool is_deferred_ = false;
  RemoteBufferReader borrower_;
};

}  // namespace oriel::transport
