// Decides which of a send window's frames are lost, while any may be.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>

#include "pools/recycling_heap.hpp"
#include "transport/datagram/send_window.hpp"

namespace oriel::transport {

/// Loss detection by time, as in RACK (RFC 8985). A frame is *overtaken* when one that was sent
/// after it has arrived, and lost if it is still missing a reordering window later. Only frames on
/// one rail are compared, since rails differ in delay.
///
/// A scoreboard exists from the first SACK or timeout until the cumulative ACK has passed all that
/// it tracks, so a connection without loss pays nothing for it. Each transmission enters and leaves
/// each queue here once: the work for an ACK does not grow with the window.
class Scoreboard {
 public:
  /// What an ACK or the passing of time has shown.
  struct Findings {
    std::size_t lost = 0;
    /// `SendWindow::next` just after the latest of the lost transmissions.
    Sequence next_when_lost = 0;
    std::size_t not_lost = 0;  ///< Frames that were declared lost, and were only late.
    /// The longest that a frame arrived after it was overtaken. Zero if none did.
    Duration reordering{};
  };

  struct Delete {
    void operator()(Scoreboard* scoreboard) const noexcept {
      scoreboard->entries_.get_allocator().delete_object(scoreboard);
    }
  };
  using Ptr = std::unique_ptr<Scoreboard, Delete>;

  /// A peer that is merely descheduled causes a timeout, and so a scoreboard. It comes from `heap`,
  /// so that even then a small operation does not allocate.
  static Ptr make(SendWindow& window, pools::RecyclingHeap& heap) {
    return Ptr(heap.allocator().new_object<Scoreboard>(window, heap.allocator()));
  }
  Scoreboard(SendWindow& window, std::pmr::polymorphic_allocator<> allocator);

  /// Whether it tracks no frame, and so may be destroyed.
  [[nodiscard]] bool empty() const noexcept { return entries_.empty(); }
  /// Whether a SACK has reported an outstanding frame.
  [[nodiscard]] bool is_sacked(Sequence sequence) const noexcept {
    return sequence - first_ < entries_.size() &&
           entries_[sequence - first_].frame->status == SentFrame::Status::sacked;
  }

  /// Takes a valid ACK, before the window does. `rtt` is a recent round trip.
  void on_ack(const FrameHeader& header, std::span<const SackBlock> blocks, Duration rtt, Time now,
              Findings& findings);
  /// Declares lost the frames that were overtaken at least `reordering_window` ago.
  void detect_losses(Duration reordering_window, Time now, Findings& findings);
  /// When the earliest of the frames still in doubt was overtaken, as of `detect_losses`.
  [[nodiscard]] std::optional<Time> first_overtaken_at() const noexcept {
    if (overtaken_.empty()) return std::nullopt;
    return entries_[overtaken_.front().sequence - first_].overtaken_at;
  }
  /// Chooses the probes after a retransmission timeout, and returns how many: one or two.
  std::size_t on_timeout(bool is_repeated);
  /// Declares lost all that is in flight on `rail`.
  void lose_rail(Rail rail);

  /// The lost frame to retransmit next. The window must have one.
  [[nodiscard]] SentFrame& next_lost() noexcept;
  void on_retransmitted(SentFrame& frame, Rail rail, Time now);

 private:
  /// A transmission's place in the order of sending.
  struct Order {
    Sequence next;             // `SendWindow::next` just after it
    std::uint32_t resend = 0;  // counts retransmissions; zero for a first transmission

    [[nodiscard]] bool is_before(const Order& other) const noexcept {
      return next != other.next ? precedes(next, other.next) : resend < other.resend;
    }
  };
  struct Entry {
    SentFrame* frame;
    Order order;  // of the latest transmission
    Time overtaken_at{};
    Time resent_at{};
    bool is_probe = false;
  };
  /// A queue's item. It is stale once its frame has left the network or has been sent again.
  struct Transmission {
    Sequence sequence;
    std::uint32_t resend;
  };

  /// Tracks all frames up to this outstanding one.
  Entry& entry(Sequence sequence);
  /// Null if the transmission is stale.
  Entry* find(const Transmission& transmission) noexcept;
  void on_arrived(Entry& arrived, const FrameHeader& ack, Duration rtt, Time now,
                  Findings& findings) noexcept;
  /// Returns whether the frame has been overtaken, and if so starts its reordering window.
  bool overtake(Entry& sent, Time now);
  void declare_lost(Entry& sent);

  SendWindow& window_;
  std::pmr::deque<Entry> entries_;  // of consecutive frames
  std::pmr::deque<std::uint64_t>
      sacked_;  // the bits seen so far, from the block that holds `first_`
  Sequence first_;
  Sequence scanned_;  // no first transmission before this one is still to be overtaken
  std::array<Order, 2> latest_arrived_;  // by rail
  std::uint32_t resends_ = 0;
  std::pmr::deque<Transmission> resent_;     // in the order of sending, until overtaken
  std::pmr::deque<Transmission> overtaken_;  // in the order of overtaking
  std::pmr::deque<Sequence> lost_;           // in the order in which to retransmit
};

}  // namespace oriel::transport
