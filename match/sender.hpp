// The sending side of one matching context, towards one peer.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>

#include "match/backlog.hpp"
#include "match/message_store.hpp"
#include "match/records.hpp"
#include "transport/connection.hpp"

namespace oriel::match {

/// A send that cannot leave at once joins the backlog. From there it goes out eagerly, or is
/// announced, and then streamed once the receiver has a buffer for it.
class Sender : public transport::DeferredWriter {
 public:
  Sender(transport::Connection& connection, MessageStore& store, std::uint32_t context) noexcept;

  [[nodiscard]] transport::Connection& connection() const noexcept {
    return messages_.connection();
  }

  /// Why no message can be sent, or `success`.
  [[nodiscard]] Errc error() const noexcept {
    return gone_ != success ? gone_ : connection().error();
  }

  /// Copies a message into frames, unless it has to wait or is too large.
  bool send_now(Tag tag, Bytes data) { return flowing_ && write_eager(tag, data); }
  bool send_now(Tag tag, Bytes data, Label label) {
    return flowing_ && write_labelled(label, [&] { return write_eager(tag, data); });
  }
  [[nodiscard]] bool has_backlog() const noexcept { return !backlog_.empty(); }
  /// Whether the receiver has been told of an unfinished send, and has not asked for its bytes.
  [[nodiscard]] bool awaits_clear_to_send(const Send& send) const noexcept {
    return send.known_to_receiver && !send.hook.is_linked();
  }
  /// Tells the receiver that there is a backlog, if there is one that it has not heard of.
  void make_backlog_known();
  /// `send` has its status, mode and stream set.
  void enqueue(Send& send);
  /// Takes an unfinished send back if its receiver has not heard of it.
  bool withdraw(Send& send) noexcept;

  bool on_control(Bytes records);
  void on_lost(Errc cause);
  /// Fails the sends that no receive has matched, and all later ones.
  void on_gone(Errc cause);
  /// Fails the sends that wait for a receive, and those that would from now on.
  void on_left();
  void pump() override;

  // For `PerPeer`.
  struct SavedState {
    Label label;
    transport::Sequence next_sequence;
    std::uint32_t next_id;
    std::int32_t credit;
    bool eager;
    Errc gone;
  };
  [[nodiscard]] std::uint32_t activity() const noexcept { return next_sequence_; }
  [[nodiscard]] bool is_idle() const noexcept {
    return backlog_.empty() && streams_.empty() && described_.empty() && !held_still_ &&
           !offering_ && !backlog_is_known_;
  }
  [[nodiscard]] SavedState save() const noexcept {
    return {label_, next_sequence_, next_id_, static_cast<std::int32_t>(messages_.credit()),
            eager_, gone_};
  }
  void resume(const SavedState& memo) noexcept;

 private:
  static constexpr std::size_t overhead = sizeof(transport::RecordHeader) + sizeof(Envelope);
  static constexpr std::size_t fits_any_frame = 256;

  bool write_eager(Tag tag, Bytes data) {
    if (!messages_.has_credit()) return false;
    if (data.size() > fits_any_frame) return write_longer(tag, data);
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
    std::byte* at = messages_.claim(overhead + size);
    return transport::write(transport::write_header(at, kind, sizeof(Envelope) + size),
                            Envelope{next_sequence_++, tag});
  }

  bool write_longer(Tag tag, Bytes data);
  std::byte* describe(MessageRecord kind, Send& send, std::size_t more, transport::IfFull if_full);
  bool offer(Send& send, Offer place, Bytes payload, transport::IfFull if_full);
  void answer_query(Tag tag, std::uint32_t count);
  void report_if_empty();
  void signal(MessageRecord kind, Tag tag = 0);
  void report_gap_before(const Send& front);
  bool obey(ControlRecord kind, bool detail, Control control);
  bool obey_scan(ControlRecord kind, const Control& control);
  void leave_backlog(Send& send) noexcept;
  void finish(Send& send, Errc error) noexcept;
  void drop(Send& send) noexcept;
  void finish_in_backlog(Send& send, Errc error) noexcept;
  void fail_rendezvous(Errc cause);
  void fail_unmatched(Errc cause);
  bool advance_backlog();
  bool advance_offers();
  bool advance_streams();
  // No message passes `backlog_empty`, which tells the receiver that it is newer than any offer.
  void refresh() noexcept {
    flowing_ = backlog_.empty() && !backlog_is_known_ && eager_ && !held_still_ && gone_ == success;
  }

  transport::Channel messages_;
  transport::Sequence next_sequence_ = transport::first_sequence;
  bool flowing_ = true;  // whether a new message may skip the backlog
  bool eager_ = true;
  bool has_left_ = false;
  Errc gone_ = success;

  Label label_ = no_label;  // as the receiver has it

  MessageStore& store_;
  transport::Channel data_;
  std::uint32_t next_id_ = 0;
  Backlog backlog_;
  base::List<Send, &Send::hook> streams_;
  boost::unordered_flat_map<std::uint32_t, Send*> described_;

  // See `BacklogScanner`.
  bool held_still_ = false;
  bool offering_ = false;
  bool has_news_ = false;
  bool stall_reported_ = false;
  bool backlog_is_known_ = false;  // to the receiver, which must then hear when it is empty
  std::uint64_t scan_number_ = 1;
  std::uint64_t last_in_turn_ = 0;  // the serial of the last send to leave from the backlog's front
};

}  // namespace oriel::match
