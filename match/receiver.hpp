// The receiving side of one matching context: posted receives and unexpected messages. See
// `Matcher`.
#pragma once

#include <cstdint>
#include <memory>

#include "match/backlog_scanner.hpp"
#include "match/context_map.hpp"
#include "match/message_store.hpp"
#include "match/reply_tracker.hpp"
#include "match/source_state.hpp"
#include "pools/per_peer.hpp"
#include "transport/relay/relay_format.hpp"
#include "transport/shm/shm_connection.hpp"

namespace oriel::match {

/// The engine never waits. So a call that can afford to spin for a moment brings one of these.
class FrameWaiter {
 public:
  /// Whether `from` has a frame, and no other work of the engine's is due.
  virtual bool await_frame(const transport::ShmConnection& from) noexcept = 0;

 protected:
  ~FrameWaiter() = default;
};

class Receiver {
 public:
  Receiver(const ContextMap& contexts, MessageStore& store, Space space)
      : contexts_(contexts),
        store_(store),
        space_(space),
        sources_(contexts.members.size(), contexts.peers.reaper()) {
    if (contexts.peers.role() == transport::Role::server && space == Space::messages) {
      replies_ = std::make_unique<ReplyTracker>(contexts.peers);
    }
  }

  // The program's calls.

  /// Matches a receive or claim whose pattern and buffer are set, or queues it.
  void post(Receive& receive) {
    receive.message = nullptr;
    const Rank source = receive.status.source;
    SourceState* peer = source == any_source ? nullptr : sources_.find(source);
    const bool only_queues = peer != nullptr && peer->unexpected.empty() &&
                             peer->error() == success && !peer->has_left && scanner_.is_idle();
    only_queues ? enqueue(peer->posted, receive) : match_or_enqueue(receive);
  }
  /// The fast paths of a blocking receive, which need no request. They take an eager message that
  /// is here already, or is alone in a neighbour's next frame. `status` is the pattern, and on true
  /// becomes the message's. On false nothing has changed. `context` is this rank's id for the
  /// context.
  template <class Waiter>
  bool receive_directly(std::uint32_t context, Status& status, MutableBytes buffer,
                        Waiter& waiter) {
    // A server has to track its replies, and a scan what has been received.
    if (replies_ || !scanner_.is_idle()) return false;
    SourceState* peer = status.source == any_source ? nullptr : sources_.find(status.source);
    if (peer == nullptr && status.source != any_source) return false;
    if (InboundMessage* message = find_unexpected(peer, status.tag))
      return take_unexpected(*message, status, buffer);
    if (peer == nullptr) return false;
    auto* rings = transport::ShmConnection::from(peer->control.connection());
    return rings != nullptr && is_next_in_line(*peer, status.tag) && waiter.await_frame(*rings) &&
           take_from_ring(*rings, *peer, context, status, buffer);
  }
  /// `would_block` if nothing matches yet.
  Errc probe(const Status& pattern, Status& found);
  /// Whether `source` has left, and has nothing for any receive that is posted.
  [[nodiscard]] bool is_exhausted(Rank source) noexcept;
  /// Gives a claim its buffer, which makes it a receive.
  void read(Receive& claim, MutableBytes buffer);
  void read(Receive& claim, std::unique_ptr<Staging> staging);
  /// Gives a claimed message's payload in Oriel's own memory, or `would_block` while it is
  /// arriving.
  Errc view_payload(Receive& claim, Bytes& payload);
  /// Takes a receive out of its queue, if it is still there.
  bool withdraw(Receive& receive) noexcept;
  /// Frees an unfinished receive's buffer. If it had matched, its message is requeued.
  void give_up(Receive& receive);
  /// Drops every message, and tells the senders that may be waiting. No receive or claim is left,
  /// and no more records may come.
  void close();

  /// Null unless these are a server's messages.
  [[nodiscard]] ReplyTracker* replies() const noexcept { return replies_.get(); }
  /// Whether an unexpected message is left from an earlier process with that rank.
  [[nodiscard]] bool has_stale_messages(Rank source) noexcept {
    SourceState* peer = sources_.find(source);
    const InboundMessage* oldest = peer != nullptr ? peer->unexpected.find(any_tag) : nullptr;
    return oldest != nullptr && oldest->incarnation != oldest->peer->incarnation;
  }

  // From the transport. False means that the records broke the protocol.

  bool on_messages(Rank source, Bytes records, pools::Fragment* frame);
  bool on_data(Rank source, Bytes records);
  void on_lost(Rank source, Errc cause);
  /// `source` has destroyed the group, and starts no more sends in it. See `Matcher::on_left`.
  void on_ended(Rank source) { mark_left(source_state(source)); }
  /// Likewise, but `source` has left the job.
  void on_left(Rank source) {
    if (SourceState* peer = sources_.find(source)) mark_left(*peer);
  }
  /// Call after `on_lost`, if not even a new incarnation of `source` can send here.
  void on_closed(Rank source, Errc cause) { source_state(source).closed_cause = cause; }
  /// Fails the wildcard receives, once no peer can be reached.
  void on_disconnected() {
    any_source_.drain([this](Receive& receive) { receive.finish(store_.disconnect_cause); });
  }

 private:
  [[nodiscard]] Errc error_from(const SourceState* peer) const noexcept {
    if (peer != nullptr) {
      const Errc error = peer->error();
      return error == success && peer->has_left && !peer->scan ? Errc::peer_lost : error;
    }
    return space_ == Space::messages ? store_.disconnect_cause : success;
  }
  [[nodiscard]] transport::Flow flow_of(const InboundMessage& message) const noexcept;

  SourceState& source_state(Rank source) {
    SourceState* peer = sources_.find(source);
    return peer != nullptr ? *peer : add_source(source);
  }
  SourceState& add_source(Rank source);
  void mark_left(SourceState& peer);
  /// Fails the collectives' receives that name `peer`, if it has left with no message for them. The
  /// program's own stay posted until a wait depends on them.
  void fail_unmatchable(SourceState& peer);

  /// On a server: `receive` has matched a message from that `incarnation` of its source.
  void note_client(Receive& receive, std::uint32_t incarnation) noexcept;
  /// `status`, with the client that is its source if this is a server.
  [[nodiscard]] Status with_client(Status status, std::uint32_t incarnation) const noexcept;

  // For `receive_directly`.
  [[gnu::noinline]] bool take_unexpected(InboundMessage& message, Status& status,
                                         MutableBytes buffer);
  /// Whether a new receive would match the next message with `tag` that `peer` may send.
  bool is_next_in_line(SourceState& peer, Tag tag) noexcept {
    return tag != any_tag && peer.error() == success && !peer.is_out_of_credit() &&
           peer.out_of_order.empty() && find_posted(peer, tag) == nullptr;
  }
  bool take_from_ring(transport::ShmConnection& rings, SourceState& peer, std::uint32_t context,
                      Status& status, MutableBytes buffer) {
    const auto take_message = [&](Bytes frame) {
      if (!take_lone_eager(frame, context, peer.out_of_order.next(), status.tag) ||
          frame.size() > buffer.size() || frame.size() > eager_limit) {
        return false;
      }
      copy_bytes(buffer.data(), frame);
      status.bytes = frame.size();
      return true;
    };
    if (!rings.take_frame(take_message)) return false;
    peer.out_of_order.advance();
    peer.count_eager(status.bytes);
    if (store_.return_credit(peer)) rings.outbox().seal();  // no poll follows to send it
    return true;
  }

  void match_or_enqueue(Receive& receive);
  void enqueue(PostedQueue& queue, Receive& receive) {
    receive.posting = next_posting_++;
    queue.push(receive);
  }

  Receive* find_posted(SourceState& peer, Tag tag) noexcept {
    Receive* named = peer.posted.find(tag);
    return any_source_.empty() ? named : PostedQueue::earlier(named, any_source_.find(tag));
  }
  void unpost(Receive& receive) noexcept {
    const Rank source = receive.status.source;
    (source == any_source ? any_source_ : sources_.find(source)->posted).erase(receive);
  }

  void remove_unexpected(InboundMessage& message) noexcept {
    message.peer->unexpected.erase(message);
    unexpected_.erase(message);
  }
  /// `peer` is null for any source.
  InboundMessage* find_unexpected(SourceState* peer, Tag tag) noexcept {
    return peer != nullptr ? peer->unexpected.find(tag) : unexpected_.find(tag);
  }

  /// Unposts the receive that a message for `tag` matches, unless it is a claim.
  Receive* take_posted(SourceState& peer, Tag tag) noexcept;

  enum class Arrival { in_order, kept_back };
  bool on_record(SourceState& peer, const transport::RecordHeader& header, Bytes body,
                 pools::Fragment* frame, Arrival arrival);
  bool keep_out_of_order(SourceState& peer, transport::Sequence sequence, Bytes record);
  bool drain_out_of_order(SourceState& peer);
  bool on_other_record(SourceState& peer, MessageRecord kind, Tag tag, Bytes body,
                       pools::Fragment* frame, Arrival arrival);
  void on_eager(SourceState& peer, Tag tag, Bytes payload, pools::Fragment* frame);
  bool on_eager_first(SourceState& peer, Tag tag, Bytes body);
  bool on_request_to_send(SourceState& peer, Tag tag, Bytes body, bool may_take_early_data);
  bool on_offer(SourceState& peer, Tag tag, Bytes body, pools::Fragment* frame);
  void add_rendezvous(SourceState& peer, const Status& status, std::uint32_t id, Position position,
                      bool may_take_early_data);
  /// Whether a message with `tag` would have to wait in Oriel's memory, unexpected or claimed.
  bool has_no_buffer(SourceState& peer, Tag tag) noexcept {
    const Receive* receive = find_posted(peer, tag);
    return receive == nullptr || receive->kind == Request::Kind::claim;
  }
  bool on_piece(InboundMessage& message, Bytes piece);
  bool on_remote_buffer(InboundMessage& message);
  bool on_placed(InboundMessage& message, Bytes body);
  void count_piece(InboundMessage& message, std::size_t size);

  enum class Age { newest, requeued };
  void match_or_queue(InboundMessage& message, Age age);
  void resume(Receive& claim);
  /// `receive` has matched `message`: copies what has arrived, and asks for the rest.
  void deliver(InboundMessage& message, Receive& receive);
  void send_clear_to_send(InboundMessage& message);
  void complete_message(InboundMessage& message);

  // Requeuing the message of a receive that was given up. See `RequeuedMessages`.
  void requeue(InboundMessage& message);
  void insert_by_age(InboundMessage& message);
  /// Gives the requeued messages with `tag` to the receives that name that tag.
  void match_requeued(SourceState& peer, Tag tag);
  void match_deferred(SourceState& peer);
  /// For a probe. `peer` is null for any source.
  const InboundMessage* find_requeued(SourceState* peer, Tag tag);
  /// Notes that every message before `front` has left the sender's backlog.
  void advance_front(SourceState& peer, Position front);
  void end_backlog(SourceState& peer) { advance_front(peer, {peer.front.backlog + 1, 0}); }

  const ContextMap& contexts_;
  MessageStore& store_;
  Space space_;
  pools::PerPeer<SourceState> sources_;
  std::unique_ptr<ReplyTracker> replies_;
  PostedQueue any_source_;
  UnexpectedFromAll unexpected_;
  std::uint64_t next_posting_ = 0;
  BacklogScanner scanner_{any_source_};
};

}  // namespace oriel::match
