// A connection through a pair of rings in shared memory.
#pragma once

#include <boost/container/static_vector.hpp>

#include "drivers/shm/mesh.hpp"
#include "transport/connection.hpp"

namespace oriel::transport {

/// Rings lose nothing, so their frames are bare runs: no header, no checksum, no acknowledgement.
class ShmConnection final : public Connection {
 public:
  ShmConnection(Transport& transport, const EndpointParams& params, drivers::shm::Mesh& mesh,
                drivers::Slot slot);

  [[nodiscard]] bool has_room_for_bulk() noexcept override {
    return bulk_budget_ > 0 && error() == success && out_.has_room(2);
  }
  void close() noexcept override;
  void fail(Errc cause) noexcept override;
  [[nodiscard]] ConnectionStats stats() const noexcept override {
    return {.frames_sent = out_.written(), .frames_received = in_.read()};
  }

  [[nodiscard]] std::size_t least_loan() const noexcept override {
    return may_lend_ && out_.accepts_zero_copy() ? std::size_t{32} << 10 : no_loans;
  }
  [[nodiscard]] bool reads_synchronously() const noexcept override { return true; }
  [[nodiscard]] std::size_t remote_buffer_size() const noexcept override {
    return remote_buffer_size_;
  }
  [[nodiscard]] bool fetch(MutableBytes to) noexcept override;
  [[nodiscard]] bool read(std::uint64_t address, MutableBytes to) noexcept override;

  [[nodiscard]] std::optional<std::size_t> room_for_loan(Bytes rest,
                                                         std::size_t sent) noexcept override;
  [[nodiscard]] Ticket next_ticket() const noexcept override { return out_.written() + 1; }
  [[nodiscard]] bool is_released(Ticket ticket) noexcept override;
  [[nodiscard]] const std::byte* first_attached(const void* owner) noexcept override;
  void move_attached(const void* owner, const std::byte* from,
                     const std::byte* to) noexcept override;

  std::byte* reserve_frame() noexcept override {
    out_.expect_frame();
    return error() == success && out_.has_room() ? out_.frame() : nullptr;
  }
  void send_frame(std::size_t size, const ZeroCopySegment& segment) noexcept override;

  bool service() override;
  bool on_tick(Time now) override;
  void check_liveness() noexcept override;

  // For the ring watch.

  [[nodiscard]] bool has_frame() const noexcept { return !in_.empty(); }
  /// Delivers a burst, and returns how many frames that was.
  std::size_t receive();
  /// Spares the peer its notifications.
  void on_watched() noexcept;
  /// Returns whether the ring is still worth polling.
  bool on_sweep() noexcept;

  base::ListHook watched_hook;

 private:
  /// The peer looks at `is_watched` without a fence, so its frame may show a moment after it has
  /// seen no need to knock. A ring is therefore polled for one more sweep after that flag drops.
  enum class Attention : std::uint8_t { busy, quiet, fading };

  struct Lent {
    Ticket ticket;
    const void* owner;
    Bytes bytes;
  };

  [[nodiscard]] std::uint64_t unconfirmed_frames() noexcept override { return out_.unread(); }
  void finish_closing() noexcept;
  bool receive_unusual(drivers::shm::RingReader::Label label);
  bool read_loan(MutableBytes to) noexcept;
  void announce() noexcept;
  void forget_returned_loans() noexcept;
  bool serve_fully();
  bool attend_to_rest();

  drivers::shm::RingReader in_;
  drivers::shm::RingWriter out_;
  drivers::shm::NotifyPage& notify_page_;  // the peer's
  int bulk_budget_ = 0;
  Attention attention_ = Attention::fading;
  bool closing_ = false;

  drivers::shm::Mesh& mesh_;
  drivers::Slot slot_;
  drivers::shm::PeerMemory memory_;
  bool may_lend_;
  // Enough that the peer never runs dry, and few enough that a small record soon gets past.
  boost::container::static_vector<Lent, 4> lent_;

  // Of the frame being delivered.
  std::size_t remote_buffer_size_ = 0;
  bool is_deferred_ = false;
  bool awaits_bounce_ = false;
};

}  // namespace oriel::transport
