// A connection through a pair of rings in shared memory.
#pragma once

#include <boost/container/static_vector.hpp>
#include <oriel/counters.hpp>

#include "drivers/shm/mesh.hpp"
#include "transport/connection.hpp"

namespace oriel::transport {

class ShmPoller;

/// Rings lose nothing, so their frames are bare runs, with no header, checksum or acknowledgement.
/// The peer reads large buffers by cross-memory attach.
class ShmConnection final : public Connection, BulkTransfer {
 public:
  ShmConnection(Transport& transport, ShmPoller& poller, const EndpointParams& params,
                drivers::shm::Mesh& mesh, drivers::Slot slot);
  ~ShmConnection() override;

  /// Null if the connection is of another kind, and so lacks the fast paths below.
  static ShmConnection* from(Connection& connection) noexcept {
    return connection.is_shm() ? static_cast<ShmConnection*>(&connection) : nullptr;
  }

  [[nodiscard]] bool has_room_for_bulk() noexcept override {
    return bulk_budget_ > 0 && error() == success && out_.has_room(2);
  }
  void fail(Errc cause) noexcept override;
  [[nodiscard]] ConnectionStats stats() const noexcept override {
    return {.frames_sent = out_.written(), .frames_received = in_.read()};
  }

  std::byte* reserve_frame() noexcept override {
    out_.expect_frame();
    return error() == success && out_.has_room() ? out_.frame() : nullptr;
  }
  void send_frame(std::size_t size, const ZeroCopySegment& segment) noexcept override;

  bool service() override;
  bool on_tick(Time now) override;
  void check_liveness() noexcept override;

  // The fast paths of a blocking send and receive. A round trip on rings is so short that the
  // outbox and the dispatch of runs would be a large part of it.

  /// Sends a frame of one run at once, unless it would overtake another or there is no room.
  /// `write_records(at)` writes its `size` bytes of records, straight into the ring.
  template <class WriteRecords>
  [[gnu::always_inline]] bool inject(const Channel& channel, std::size_t size,
                                     WriteRecords write_records) noexcept {
    if (!outbox().empty() || error() != success) return false;
    const std::size_t total = sizeof(RunHeader) + size;
    std::byte* frame = out_.place_for(total);
    if (frame == nullptr) return false;
    write_records(write(frame, channel.run_header(size)));
    out_.publish_in_place(total);
    outbox().count_outside_frame(channel.importance());
    notify_peer();
    return true;
  }
  /// Offers the front frame to `take`, and pops it if that returns true. If not, the next poll
  /// delivers it. Call it only after `ShmPoller::await_frame` has succeeded.
  template <class Take>
  [[gnu::always_inline]] bool take_frame(Take take) {
    out_.expect_frame();  // most frames get a reply
    const drivers::shm::RingReader::Label label = in_.label();
    if (!label.is_plain() || !take(in_.frame(label))) return false;
    in_.pop(label);
    on_watched();
    ++counters_.frames_received;
    if (in_.take_request_to_wake()) ring_doorbell();
    return true;
  }

  // For the poller.

  [[nodiscard]] bool has_frame() const noexcept { return !in_.empty(); }
  /// Delivers a burst, and returns how many frames that was.
  std::size_t receive();
  /// Tells the peer that this ring is polled, so that it need not notify.
  void on_watched() noexcept {
    if (std::exchange(activity_, Activity::busy) == Activity::unwatched) in_.set_watched(true);
  }
  /// Returns whether the ring is still worth polling.
  bool on_sweep() noexcept;

  base::ListHook watched_hook;

 private:
  /// The peer reads `is_watched` without a fence, so a frame may appear just after it has decided
  /// not to notify. A ring is therefore polled for one more sweep after that flag is cleared.
  enum class Activity : std::uint8_t { busy, quiet, unwatched };

  /// A buffer that the peer has been told to read.
  struct Offered {
    Ticket ticket;
    const void* owner;
    Bytes bytes;
  };

  // In shm_zero_copy.cpp.
  Plan plan(Bytes rest, std::size_t sent, bool allows_remote_read) noexcept override;
  // The clear to send is back by the time that this much has been copied.
  [[nodiscard]] std::size_t early_data_limit() const noexcept override {
    return invites_remote_read() ? 0 : std::size_t{64} << 10;
  }
  Ticket track_frame(bool /*ends_transfer*/) noexcept override { return out_.written() + 1; }
  [[nodiscard]] bool is_released(Ticket ticket) noexcept override;
  void relocate(const void* owner, Relocation& relocation) noexcept override;
  [[nodiscard]] bool is_readable_by_peer() const noexcept override {
    return allows_zero_copy_ && out_.accepts_zero_copy();
  }
  [[nodiscard]] bool invites_remote_read() const noexcept override;
  [[nodiscard]] bool fetch(MutableBytes to) noexcept override;
  [[nodiscard]] bool read(std::uint64_t address, MutableBytes to) noexcept override;
  bool read_remote_buffer(MutableBytes to) noexcept;
  void drop_read_buffers() noexcept;

  [[nodiscard]] std::uint64_t unconfirmed_frames() noexcept override { return out_.unread(); }
  void finish_closing() noexcept;
  bool receive_special(drivers::shm::RingReader::Label label);
  [[gnu::always_inline]] void notify_peer() noexcept {
    if (!out_.is_watched()) [[unlikely]]
      notify_page_.notify(mesh_.own_slot());
    ring_doorbell();
    ++counters_.frames_sent;
  }
  void ring_doorbell() noexcept {
    if (notify_page_.doorbell().disarm()) [[unlikely]]
      mesh_.signal(slot_);
  }
  bool service_general();

  drivers::shm::RingReader in_;
  drivers::shm::RingWriter out_;
  drivers::shm::NotifyPage& notify_page_;  // the peer's
  Counters& counters_;
  int bulk_budget_ = 0;
  Activity activity_ = Activity::unwatched;

  ShmPoller& poller_;
  drivers::shm::Mesh& mesh_;
  drivers::Slot slot_;
  drivers::shm::PeerMemory memory_;
  bool allows_zero_copy_;
  // Four keep the peer busy, and do not delay a small record behind them for long.
  boost::container::static_vector<Offered, 4> offered_;

  // Of the frame being delivered.
  bool is_deferred_ = false;
  bool awaits_bounce_ = false;  // the kernel refused the read, so the peer copies the bytes
};

}  // namespace oriel::transport
