// The receiving side of one matching context.
#pragma once

#include <cstdint>
#include <memory>

#include "match/directory.hpp"
#include "match/origin.hpp"
#include "match/reply_ledger.hpp"
#include "match/scanner.hpp"
#include "match/store.hpp"
#include "pools/per_peer.hpp"
#include "transport/relay_format.hpp"

namespace oriel::match {

class Inbox {
 public:
  Inbox(const Directory& directory, Store& store, Space space)
      : directory_(directory),
        store_(store),
        space_(space),
        origins_(directory.members.size(), directory.peers.sweeper()) {
    if (directory.peers.role() == transport::Role::server && space == Space::messages) {
      replies_ = std::make_unique<ReplyLedger>(directory.peers);
    }
  }

  // Commands.

  /// Matches a receive or claim whose pattern and buffer are set, or queues it.
  void post(Receive& receive) {
    receive.arrival = nullptr;
    const Rank source = receive.status.source;
    Origin* origin = source == any_source ? nullptr : origins_.find(source);
    const bool only_queues = origin != nullptr && origin->unexpected.empty() &&
                             origin->error() == success && !origin->has_left && scanner_.is_idle();
    only_queues ? enqueue(origin->posted, receive) : match_or_enqueue(receive);
  }
  /// `would_block` if nothing matches yet.
  Errc probe(const Status& pattern, Status& found);
  /// Whether `source` has left, and has nothing for any receive that is posted.
  [[nodiscard]] bool is_exhausted(Rank source) noexcept;
  /// Whether a receive that is posted for `source` can get only a message that is yet to be sent.
  [[nodiscard]] bool has_heard_all(Rank source) noexcept {
    const Origin* origin = origins_.find(source);
    return origin != nullptr && !origin->scan && origin->out_of_order.empty();
  }
  /// Turns a claim into a receive.
  void read(Receive& claim, MutableBytes buffer);
  void read(Receive& claim, std::unique_ptr<Staging> staging);
  /// The claimed message's payload, or `would_block` while it is being fetched.
  Errc lend(Receive& claim, Bytes& payload);
  /// Takes a receive out of its queue, if it is still there.
  bool withdraw(Receive& receive) noexcept;
  /// Parts an unfinished receive from its buffer. A message that it had begun goes back.
  void give_up(Receive& receive);
  /// Drops every message, and tells the senders that may be waiting. No receive or claim is left,
  /// and no more records may come.
  void close();

  /// Null unless these are a server's messages.
  [[nodiscard]] ReplyLedger* replies() const noexcept { return replies_.get(); }
  /// Whether a message waits from a process that had that rank before.
  [[nodiscard]] bool has_leftovers(Rank source) noexcept {
    Origin* origin = origins_.find(source);
    const Arrival* oldest = origin != nullptr ? origin->unexpected.find(any_tag) : nullptr;
    return oldest != nullptr && oldest->origin_life != oldest->origin->life;
  }

  // From the transport. False means that the records broke the protocol.

  bool on_messages(Rank source, Bytes records, pools::Fragment* frame);
  bool on_data(Rank source, Bytes records);
  void on_lost(Rank source, Errc cause);
  /// `source` starts no more sends in this context, until `on_lost`. See `Matcher::on_left`.
  void on_ended(Rank source) { end(origin_of(source)); }
  /// The same, for a source of which the store knows that it has left the job.
  void on_left(Rank source) {
    if (Origin* origin = origins_.find(source)) end(*origin);
  }
  /// Call after `on_lost`, if not even a new incarnation of `source` can send here.
  void on_gone(Rank source, Errc cause) { origin_of(source).gone = cause; }
  /// Fails the wildcard receives, once the store is cut off.
  void on_cut_off() {
    from_anyone_.drain([this](Receive& receive) { store_.finish(receive, store_.cut_off); });
  }

 private:
  [[nodiscard]] Errc error_from(const Origin* origin) const noexcept {
    if (origin != nullptr) {
      const Errc error = origin->error();
      return error == success && origin->has_left && !origin->scan ? Errc::peer_lost : error;
    }
    return space_ == Space::messages ? store_.cut_off : success;
  }
  [[nodiscard]] transport::Flow flow_of(const Arrival& arrival) const noexcept;

  Origin& origin_of(Rank source) {
    Origin* origin = origins_.find(source);
    return origin != nullptr ? *origin : add_origin(source);
  }
  Origin& add_origin(Rank source);
  void end(Origin& origin);
  /// Fails the receives that name `origin`, if it has left and has nothing for any of them. The
  /// program's own stay posted, for whoever waits to fail.
  void fail_hopeless(Origin& origin);

  void match_or_enqueue(Receive& receive);
  void enqueue(PostedQueue& queue, Receive& receive) {
    receive.posting = next_posting_++;
    queue.push(receive);
  }

  Receive* find_posted(Origin& origin, Tag tag) noexcept {
    Receive* named = origin.posted.find(tag);
    return from_anyone_.empty() ? named : PostedQueue::earlier(named, from_anyone_.find(tag));
  }
  void unpost(Receive& receive) noexcept {
    const Rank source = receive.status.source;
    (source == any_source ? from_anyone_ : origins_.find(source)->posted).erase(receive);
  }

  /// Unposts the receive that a message for `tag` matches, if it is neither a claim nor staged.
  Receive* take_ordinary(Origin& origin, Tag tag) noexcept;

  bool on_record(Origin& origin, const transport::RecordHeader& header, Bytes body,
                 pools::Fragment* frame);
  bool keep_early(Origin& origin, transport::Sequence sequence, Bytes record);
  bool on_kept_records(Origin& origin);
  bool on_other_record(Origin& origin, MessageRecord kind, Tag tag, Bytes body,
                       pools::Fragment* frame);
  void on_whole(Origin& origin, Tag tag, Bytes payload, pools::Fragment* frame);
  bool on_first_piece(Origin& origin, Tag tag, Bytes body);
  bool on_announce(Origin& origin, Tag tag, Bytes body);
  bool on_offer(Origin& origin, Tag tag, Bytes body, pools::Fragment* frame);
  void add_announced(Origin& origin, const Status& status, std::uint32_t id, Position position);
  /// Whether a message that comes now has to wait in Oriel's memory, unmatched or claimed.
  bool must_wait(Origin& origin, Tag tag) noexcept {
    const Receive* receive = find_posted(origin, tag);
    return receive == nullptr || receive->kind == Request::Kind::claim;
  }
  bool on_piece(Arrival& arrival, Bytes piece);
  bool on_loan(Arrival& arrival);
  bool on_placed(Arrival& arrival, Bytes body);
  void count_piece(Arrival& arrival, std::size_t size);

  enum class Age { newest, returning };
  void match_or_queue(Arrival& arrival, Age age);
  void resume(Receive& claim);
  void deliver(Arrival& arrival, Receive& receive);
  void fetch(Arrival& arrival);
  void conclude(Arrival& arrival);

  // The messages of receives that were given up, in inbox_returned.cpp. See `ReturnedQueue`.
  void return_to_matching(Arrival& arrival);
  void put_back(Arrival& arrival);
  /// Gives the returned messages with `tag` to the receives that name it.
  void match_returned(Origin& origin, Tag tag);
  void match_deferred(Origin& origin);
  /// For a probe. `origin` is null for any source.
  const Arrival* find_returned(Origin* origin, Tag tag);
  /// Notes that every message before `front` has left the sender's backlog.
  void advance_front(Origin& origin, Position front);
  void end_backlog(Origin& origin) { advance_front(origin, {origin.front.backlog + 1, 0}); }

  const Directory& directory_;
  Store& store_;
  Space space_;
  pools::PerPeer<Origin> origins_;
  std::unique_ptr<ReplyLedger> replies_;
  PostedQueue from_anyone_;
  UnexpectedFromAll unexpected_;
  std::uint64_t next_posting_ = 0;
  Scanner scanner_{from_anyone_};
};

}  // namespace oriel::match
