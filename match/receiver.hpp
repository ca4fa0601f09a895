// The receiving side of one matching context.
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

namespace oriel::match {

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

  // Commands.

  /// Matches a receive or claim whose pattern and buffer are set, or queues it.
  void post(Receive& receive) {
    receive.message = nullptr;
    const Rank source = receive.status.source;
    SourceState* peer = source == any_source ? nullptr : sources_.find(source);
    const bool only_queues = peer != nullptr && peer->unexpected.empty() &&
                             peer->error() == success && !peer->has_left && scanner_.is_idle();
    only_queues ? enqueue(peer->posted, receive) : match_or_enqueue(receive);
  }
  /// `would_block` if nothing matches yet.
  Errc probe(const Status& pattern, Status& found);
  /// Whether `source` has left, and has nothing for any receive that is posted.
  [[nodiscard]] bool is_exhausted(Rank source) noexcept;
  /// Whether a receive that is posted for `source` can get only a message that is yet to be sent.
  [[nodiscard]] bool has_heard_all(Rank source) noexcept {
    const SourceState* peer = sources_.find(source);
    return peer != nullptr && !peer->scan && peer->out_of_order.empty();
  }
  /// Turns a claim into a receive.
  void read(Receive& claim, MutableBytes buffer);
  void read(Receive& claim, std::unique_ptr<Staging> staging);
  /// The claimed message's payload, or `would_block` while it is being fetched.
  Errc view_payload(Receive& claim, Bytes& payload);
  /// Takes a receive out of its queue, if it is still there.
  bool withdraw(Receive& receive) noexcept;
  /// Parts an unfinished receive from its buffer. A message that it had begun goes back.
  void give_up(Receive& receive);
  /// Drops every message, and tells the senders that may be waiting. No receive or claim is left,
  /// and no more records may come.
  void close();

  /// Null unless these are a server's messages.
  [[nodiscard]] ReplyTracker* replies() const noexcept { return replies_.get(); }
  /// Whether a message waits from a process that had that rank before.
  [[nodiscard]] bool has_stale_messages(Rank source) noexcept {
    SourceState* peer = sources_.find(source);
    const InboundMessage* oldest = peer != nullptr ? peer->unexpected.find(any_tag) : nullptr;
    return oldest != nullptr && oldest->incarnation != oldest->peer->incarnation;
  }

  // From the transport. False means that the records broke the protocol.

  bool on_messages(Rank source, Bytes records, pools::Fragment* frame);
  bool on_data(Rank source, Bytes records);
  void on_lost(Rank source, Errc cause);
  /// `source` starts no more sends in this context, until `on_lost`. See `Matcher::on_left`.
  void on_ended(Rank source) { end(source_state(source)); }
  /// The same, for a source of which the store knows that it has left the job.
  void on_left(Rank source) {
    if (SourceState* peer = sources_.find(source)) end(*peer);
  }
  /// Call after `on_lost`, if not even a new incarnation of `source` can send here.
  void on_gone(Rank source, Errc cause) { source_state(source).gone = cause; }
  /// Fails the wildcard receives, once the store is cut off.
  void on_disconnected() {
    any_source_.drain([this](Receive& receive) { receive.finish(store_.cut_off); });
  }

 private:
  [[nodiscard]] Errc error_from(const SourceState* peer) const noexcept {
    if (peer != nullptr) {
      const Errc error = peer->error();
      return error == success && peer->has_left && !peer->scan ? Errc::peer_lost : error;
    }
    return space_ == Space::messages ? store_.cut_off : success;
  }
  [[nodiscard]] transport::Flow flow_of(const InboundMessage& message) const noexcept;

  SourceState& source_state(Rank source) {
    SourceState* peer = sources_.find(source);
    return peer != nullptr ? *peer : add_source(source);
  }
  SourceState& add_source(Rank source);
  void end(SourceState& peer);
  /// Fails the receives that name `peer`, if it has left and has nothing for any of them. The
  /// program's own stay posted, for whoever waits to fail.
  void fail_hopeless(SourceState& peer);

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

  /// Unposts the receive that a message for `tag` matches, if it is neither a claim nor staged.
  Receive* take_ordinary(SourceState& peer, Tag tag) noexcept;

  bool on_record(SourceState& peer, const transport::RecordHeader& header, Bytes body,
                 pools::Fragment* frame);
  bool keep_early(SourceState& peer, transport::Sequence sequence, Bytes record);
  bool on_kept_records(SourceState& peer);
  bool on_other_record(SourceState& peer, MessageRecord kind, Tag tag, Bytes body,
                       pools::Fragment* frame);
  void on_eager(SourceState& peer, Tag tag, Bytes payload, pools::Fragment* frame);
  bool on_eager_first(SourceState& peer, Tag tag, Bytes body);
  bool on_request_to_send(SourceState& peer, Tag tag, Bytes body);
  bool on_offer(SourceState& peer, Tag tag, Bytes body, pools::Fragment* frame);
  void add_rendezvous(SourceState& peer, const Status& status, std::uint32_t id, Position position);
  /// Whether a message that comes now has to wait in Oriel's memory, unmatched or claimed.
  bool must_wait(SourceState& peer, Tag tag) noexcept {
    const Receive* receive = find_posted(peer, tag);
    return receive == nullptr || receive->kind == Request::Kind::claim;
  }
  bool on_piece(InboundMessage& message, Bytes piece);
  bool on_loan(InboundMessage& message);
  bool on_placed(InboundMessage& message, Bytes body);
  void count_piece(InboundMessage& message, std::size_t size);

  enum class Age { newest, requeued };
  void match_or_queue(InboundMessage& message, Age age);
  void resume(Receive& claim);
  void deliver(InboundMessage& message, Receive& receive);
  void fetch(InboundMessage& message);
  void conclude(InboundMessage& message);

  // The messages of receives that were given up, in inbox_returned.cpp. See `RequeuedMessages`.
  void requeue(InboundMessage& message);
  void insert_by_age(InboundMessage& message);
  /// Gives the returned messages with `tag` to the receives that name it.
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
