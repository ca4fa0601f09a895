// A program's end of the line to its dataplane process, which holds the real connections.
#pragma once

#include <boost/circular_buffer.hpp>
#include <deque>
#include <memory>

#include "drivers/shm/buffered_ring_writer.hpp"
#include "pools/arena.hpp"
#include "transport/connection.hpp"
#include "transport/relay/relay_format.hpp"

namespace oriel::transport {

class Peers;

class Relay {
 public:
  /// What attaching gave. The socket ends with the dataplane, and a write to `bell` wakes it.
  struct Resources {
    base::Descriptor socket;
    base::Descriptor bell;
    pools::Mapping line;
    std::shared_ptr<pools::Arena> arena;
    Duration timeout;  ///< For the few waits that depend on the dataplane alone.
  };

  explicit Relay(Resources attached);
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  ~Relay() = default;

  [[nodiscard]] base::Doorbell& doorbell() const noexcept { return line_.client_doorbell; }
  [[nodiscard]] pools::Arena& arena() const noexcept { return *attached_.arena; }
  [[nodiscard]] Duration timeout() const noexcept { return attached_.timeout; }
  /// `dataplane_lost`, or `success`.
  [[nodiscard]] Errc error() const noexcept { return error_; }

  // For the transport.

  void serve(Peers& peers) noexcept { peers_ = &peers; }
  /// Delivers a burst of completions, and returns how many that was.
  std::size_t receive();
  void on_tick(Time now);

  // Commands.

  /// Writes a note whose body is wire structs and then `tail`.
  template <class... Body>
  void post(RelayHeader header, Bytes tail = {}, const Body&... body) {
    if (error_ != success) return;
    out_.write(sizeof header + (sizeof body + ... + 0) + tail.size(), [&](std::byte* at) {
      at = write(at, header);
      ((at = write(at, body)), ...);
      copy_bytes(at, tail);
      return at + tail.size();
    });
    wake_dataplane();
  }
  /// Returns a ticket for `has_echoed`.
  std::uint64_t echo() {
    post({RelayOp::echo});
    return ++echoes_asked_;
  }
  [[nodiscard]] bool has_echoed(std::uint64_t ticket) const noexcept { return echoes_ >= ticket; }
  /// Holds `memory` until the dataplane has carried out every command so far.
  void retain_until_echo(std::shared_ptr<void> memory) {
    kept_.emplace_back(echo(), std::move(memory));
  }
  /// Has the dataplane let go of this program. The streams that have lent bytes must still be
  /// there.
  void hang_up() noexcept;

  // For connections. See `Connection`.

  [[nodiscard]] bool has_room() noexcept;
  void send_frame(RelayHeader header, Bytes runs, const ZeroCopySegment& segment);
  [[nodiscard]] Ticket next_ticket() const noexcept { return out_.written() + 1; }
  [[nodiscard]] bool is_released(Ticket ticket) noexcept;
  /// Copies the bytes to the room that their frames have kept for them in the ring.
  void take_back(const void* owner) noexcept;
  void take_back_from(Rank peer) noexcept;
  /// For a connection that the dataplane has ended: its frames are void, and their bytes may be
  /// gone.
  void forget_loans_to(Rank peer) noexcept;
  /// On return the dataplane writes in no buffer, until it has read one more recall.
  void begin_recall() noexcept;

 private:
  struct Lent {
    Ticket ticket;
    Rank peer;
    ZeroCopySegment segment;
    std::byte* room;
  };

  void wake_dataplane() noexcept;
  void forget_returned_loans() noexcept;
  template <class Chosen>
  void take_back_if(Chosen is_chosen) noexcept;
  void on_completion(Bytes note);
  void give_up();

  Resources attached_;
  RelaySegment& line_;
  drivers::shm::BufferedRingWriter out_;
  drivers::shm::RingReader in_;
  Peers* peers_ = nullptr;
  boost::circular_buffer<Lent> lent_{drivers::shm::cell_count};
  std::uint64_t echoes_asked_ = 0;
  std::uint64_t echoes_ = 0;
  std::deque<std::pair<std::uint64_t, std::shared_ptr<void>>> kept_;  // by echo
  Errc error_ = success;
  Time next_check_;
};

}  // namespace oriel::transport
