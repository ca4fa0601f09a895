// The sending side of one matching context, towards one peer.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>

#include "match/backlog.hpp"
#include "match/message_store.hpp"
#include "match/records.hpp"
#include "transport/shm/shm_connection.hpp"

namespace oriel::match {

/// A send that cannot be injected joins the backlog. From there it leaves as an eager message, or
/// as a `request_to_send`, and is then streamed after the `clear_to_send`. See `Matcher`.
class Sender : public transport::DeferredWriter {
 public:
  Sender(transport::Connection& connection, MessageStore& store, std::uint32_t context) noexcept;

  [[nodiscard]] transport::Connection& connection() const noexcept {
    return messages_.connection();
  }

  /// Why no message can be sent, or `success`.
  [[nodiscard]] Errc error() const noexcept {
    return closed_cause_ != success ? closed_cause_ : connection().error();
  }

  /// Copies a message into frames, unless it has to wait or is too large.
  bool send_now(Tag tag, Bytes data) { return can_skip_backlog_ && write_eager(tag, data); }
  bool send_now(Tag tag, Bytes data, Label label) {
    return can_skip_backlog_ && write_labelled(label, [&] { return write_eager(tag, data); });
  }
  /// Like `send_now`, for a neighbour: the message is a frame of its own, and leaves at once.
  [[gnu::always_inline]] bool send_directly(Tag tag, Bytes data) noexcept {
    static_assert(sizeof(transport::RunHeader) + overhead + eager_limit <=
                  drivers::shm::largest_frame);
    auto* rings = transport::ShmConnection::from(connection());
    if (rings == nullptr || !can_skip_backlog_ || !messages_.has_credit() ||
        data.size() > eager_limit) {
      return false;
    }
    return rings->inject(
        messages_, overhead + data.size(), [&](std::byte * at) __attribute__((always_inline)) {
          messages_.spend(envelope_cost + data.size());
          copy_bytes(write_envelope(at, MessageRecord::eager, tag, data.size()), data);
        });
  }
  [[nodiscard]] bool has_backlog() const noexcept { return !backlog_.empty(); }
  /// Sends `stalled` if there is a backlog that the receiver does not know of.
  void make_backlog_known();
  /// `send` has its status, mode and stream set.
  void enqueue(Send& send);
  /// Cancels an unfinished send, unless the receiver has been told of it.
  bool withdraw(Send& send) noexcept;

  bool on_control(Bytes records);
  void on_lost(Errc cause);
  /// Fails the sends that no receive has matched, and all later ones.
  void on_closed(Errc cause);
  /// The peer has left the job: fails the rendezvous sends, now and from now on.
  void on_left();
  void pump() override;

  // For `PerPeer`, which frees an idle peer's state.
  struct SavedState {
    Label label;
    transport::Sequence next_sequence;
    std::uint32_t next_id;
    std::int32_t credit;
    bool eager;
    Errc closed_cause;
  };
  [[nodiscard]] std::uint32_t activity() const noexcept { return next_sequence_; }
  [[nodiscard]] bool is_idle() const noexcept {
    return backlog_.empty() && streams_.empty() && by_id_.empty() && !is_frozen_ && !is_offering_ &&
           !backlog_is_known_;
  }
  [[nodiscard]] SavedState save() const noexcept {
    return {label_,
            next_sequence_,
            next_id_,
            static_cast<std::int32_t>(messages_.credit()),
            is_eager_allowed_,
            closed_cause_};
  }
  void resume(const SavedState& saved) noexcept;

 private:
  static constexpr std::size_t overhead = sizeof(transport::RecordHeader) + sizeof(Envelope);
  static constexpr std::size_t fits_any_frame = 256;

  bool write_eager(Tag tag, Bytes data) {
    if (!messages_.has_credit()) return false;
    if (data.size() > fits_any_frame) return write_long_eager(tag, data);
    if (!messages_.make_room(overhead + data.size(), transport::IfFull::refuse)) return false;
    copy_bytes(start_record(MessageRecord::eager, tag, data.size()), data);
    messages_.spend(envelope_cost + data.size());
    return true;
  }
  template <class Write>
  bool write_labelled(Label label, Write write,
                      transport::IfFull if_full = transport::IfFull::refuse) {
    if (label != no_label && label != label_ + 1) [[unlikely]] {
      if (!messages_.make_room(overhead, if_full)) return false;
      start_record(MessageRecord::label, label, 0);
      label_ = label - 1;
    }
    if (!write()) return false;
    label_ = label;
    return true;
  }
  /// The channel has room. Returns where the `size` bytes after the envelope go.
  std::byte* start_record(MessageRecord kind, Tag tag, std::size_t size) noexcept {
    return write_envelope(messages_.claim(overhead + size), kind, tag, size);
  }
  std::byte* write_envelope(std::byte* at, MessageRecord kind, Tag tag, std::size_t size) noexcept {
    return transport::write(transport::write_header(at, kind, sizeof(Envelope) + size),
                            Envelope{next_sequence_++, tag});
  }

  bool write_long_eager(Tag tag, Bytes data);
  std::byte* write_message_info(MessageRecord kind, Send& send, std::size_t more,
                                transport::IfFull if_full);
  bool offer(Send& send, Offer position, Bytes payload, transport::IfFull if_full);
  void write_early_data(const Send& send);
  void answer_query(Tag tag, std::uint32_t count);
  void report_if_empty();
  void post_envelope(MessageRecord kind, Tag tag = 0);
  void report_gap_before(const Send& front);
  bool on_control_record(ControlRecord kind, bool detail, Control control);
  bool on_scan_record(ControlRecord kind, const Control& control);
  void remove_from_backlog(Send& send) noexcept;
  void finish(Send& send, Errc error) noexcept;
  void drop(Send& send) noexcept;
  void finish_in_backlog(Send& send, Errc error) noexcept;
  void fail_rendezvous(Errc cause);
  void fail_unmatched(Errc cause);
  // These return whether they must run again once the connection has room.
  bool advance_backlog();
  bool advance_offers();
  bool advance_streams();
  // A message must not overtake `backlog_empty`, which tells the receiver that what follows is
  // newer than any offer.
  void update_can_skip_backlog() noexcept {
    can_skip_backlog_ = backlog_.empty() && !backlog_is_known_ && is_eager_allowed_ &&
                        !is_frozen_ && closed_cause_ == success;
  }

  transport::Channel messages_;
  transport::Sequence next_sequence_ = transport::first_sequence;
  bool can_skip_backlog_ = true;
  bool is_eager_allowed_ = true;
  bool has_left_ = false;
  Errc closed_cause_ = success;

  Label label_ = no_label;  // of the last message, as the receiver counts it

  MessageStore& store_;
  transport::Channel data_;
  std::uint32_t next_id_ = 0;
  Backlog backlog_;
  base::List<Send, &Send::hook> streams_;                  // cleared to send
  boost::unordered_flat_map<std::uint32_t, Send*> by_id_;  // waiting for `clear_to_send`

  // See `write_early_data`.
  bool expects_posted_receive_ = false;
  std::uint32_t early_id_ = 0;
  std::size_t early_size_ = 0;

  // The sender's side of a scan. See `BacklogScanner`.
  bool is_frozen_ = false;
  bool is_offering_ = false;
  bool has_unreported_sends_ = false;
  bool stall_reported_ = false;
  bool backlog_is_known_ = false;  // to the receiver, which must then hear when it is empty
  std::uint64_t scan_number_ = 1;
  std::uint64_t last_front_serial_ = 0;  // of the last send that left from the backlog's front
};

}  // namespace oriel::match
