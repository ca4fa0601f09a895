// A program's end of the rings to its dataplane process, which holds the real connections.
#pragma once

#include <boost/circular_buffer.hpp>
#include <boost/core/noncopyable.hpp>
#include <deque>
#include <memory>

#include "base/descriptor.hpp"
#include "drivers/driver.hpp"
#include "pools/arena.hpp"
#include "transport/connection.hpp"
#include "transport/relay/relay_format.hpp"

namespace oriel::transport {

class Relay : boost::noncopyable {
 public:
  /// What the dataplane hands over when a program attaches.
  struct Resources {
    base::Descriptor socket;   ///< Hangs up when the dataplane dies.
    base::Descriptor eventfd;  ///< Wakes the dataplane.
    pools::Mapping segment;
    std::shared_ptr<pools::Arena> arena;
    Duration timeout;  ///< For the few waits that depend on the dataplane alone.
  };

  explicit Relay(Resources resources);

  /// The dataplane rings it through `socket`.
  [[nodiscard]] drivers::shm::SocketDoorbell& doorbell() const noexcept {
    return shared_.client_doorbell;
  }
  /// Whether commands wait for room in the ring.
  [[nodiscard]] bool has_backlog() const noexcept { return out_.waiting_bytes() != 0; }
  [[nodiscard]] const base::Descriptor& socket() const noexcept { return resources_.socket; }
  [[nodiscard]] pools::Arena& arena() const noexcept { return *resources_.arena; }
  [[nodiscard]] Duration timeout() const noexcept { return resources_.timeout; }
  /// `dataplane_lost`, or `success`.
  [[nodiscard]] Errc error() const noexcept { return error_; }

  // Completions.

  /// Calls `handle(header, body)` for a burst of completions, and returns how many that was.
  template <class Handle>
  std::size_t receive(Handle handle) {
    if (error_ != success) return 0;
    if (out_.drain()) wake_dataplane();
    std::size_t count = 0;
    for (; count < drivers::burst_size && !in_.empty(); ++count) {
      const drivers::shm::RingReader::Label label = in_.label();
      Bytes body = in_.frame(label);
      const RelayHeader& header = *take<RelayHeader>(body);
      header.kind == RelayOp::echo ? on_echo() : handle(header, body);
      in_.pop(label);
    }
    if (count != 0 && in_.take_request_to_wake()) wake_dataplane();
    return count;
  }
  /// True once: when the dataplane has gone, and all that it wrote has been received. A system
  /// call.
  bool detect_loss();

  // Commands.

  /// See `write_entry`.
  template <class... Body>
  void post(RelayHeader header, Bytes tail = {}, const Body&... body) {
    if (error_ != success) return;
    write_entry(out_, header, tail, body...);
    wake_dataplane();
  }
  /// Returns a ticket for `has_echoed`.
  std::uint64_t echo() {
    post({RelayOp::echo});
    return ++echoes_asked_;
  }
  [[nodiscard]] bool has_echoed(std::uint64_t ticket) const noexcept { return echoes_ >= ticket; }
  /// Keeps `memory` alive until the dataplane has carried out every command so far.
  void retain_until_echo(std::shared_ptr<void> memory) {
    retained_.emplace_back(echo(), std::move(memory));
  }
  /// Detaches from the dataplane. The buffers of zero-copy frames must still exist.
  void hang_up() noexcept;

  // For connections.

  [[nodiscard]] bool has_room() noexcept;
  /// Returns whether the frame refers to the segment, rather than holding a copy.
  bool send_frame(RelayHeader header, Bytes runs, const ZeroCopySegment& segment);
  [[nodiscard]] Ticket next_ticket() const noexcept { return out_.written() + 1; }
  [[nodiscard]] bool is_released(Ticket ticket) noexcept;
  /// Each copies segments into the space that their frames have reserved in the ring.
  void copy_in_segments_of(const void* owner) noexcept;
  void copy_in_segments_for(Rank peer) noexcept;
  /// For a connection that the dataplane has ended: it ignores the frames, and their buffers may
  /// have been freed.
  void drop_segments_for(Rank peer) noexcept;
  /// On return the dataplane writes no posted buffer, until it has read the command that goes with
  /// this revocation.
  void begin_revocation() noexcept;

 private:
  /// A frame whose last bytes the dataplane has yet to read from the arena.
  struct Unread {
    Ticket ticket;
    Rank peer;
    ZeroCopySegment segment;
    std::byte* reserved;
  };

  void wake_dataplane() noexcept;
  void on_echo() noexcept;
  void drop_read_segments() noexcept;
  template <class Predicate>
  void copy_in_segments_if(Predicate is_chosen) noexcept;

  Resources resources_;
  RelaySegment& shared_;
  drivers::shm::BufferedRingWriter out_;
  drivers::shm::RingReader in_;
  boost::circular_buffer<Unread> unread_{drivers::shm::cell_count};
  std::uint64_t echoes_asked_ = 0;
  std::uint64_t echoes_ = 0;
  std::deque<std::pair<std::uint64_t, std::shared_ptr<void>>> retained_;  // with their echoes
  Errc error_ = success;
};

}  // namespace oriel::transport
