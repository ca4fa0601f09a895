// One matching context: a space of tagged messages among a group's ranks.
#pragma once

#include <cstdint>
#include <memory>

#include "match/context_map.hpp"
#include "match/receiver.hpp"
#include "match/sender.hpp"

namespace oriel::match {

/// No command blocks, and each trusts its caller to have checked ranks and tags. A request stays
/// with the caller until it is released, cancelled or given up.
class Matcher final : public base::Completion::Owner {
 public:
  /// `context` is this rank's number for it.
  Matcher(const ContextMap& contexts, MessageStore& store, std::uint32_t context)
      : store_(store),
        senders_(contexts.members.size(), contexts.peers.reaper()),
        receiver_(contexts, store, space_of(context)),
        contexts_(contexts),
        context_(context) {}

  /// Sends an eager message if that needs no waiting, and is then done with `data`.
  bool send_now(Rank destination, Tag tag, Bytes data) {
    if (receiver_.replies() != nullptr) [[unlikely]]
      return reply_now(destination, tag, data);
    return sender_to(destination).send_now(tag, data);
  }
  Send& send(Rank destination, Tag tag, Bytes data, bool synchronous, Label label = no_label);
  bool send_now(Rank destination, Tag tag, Bytes data, Label label) {
    return sender_to(destination).send_now(tag, data, label);
  }
  [[nodiscard]] std::size_t unfinished_sends() const noexcept { return sends_ - 1; }
  /// Sends a small message from a copy, and never tells how it went.
  void send_detached(Rank destination, Tag tag, Bytes data);
  /// Like `send_now`, but one message may also wait here as a copy, where a scan can find it.
  Errc try_send(Rank destination, Tag tag, Bytes data);

  Receive& receive(Rank source, Tag tag, MutableBytes buffer,
                   Request::Kind kind = Request::Kind::receive) {
    Receive& request = new_receive(source, tag, kind);
    request.buffer = buffer;
    receiver_.post(request);
    return request;
  }
  /// `request` is set before `watcher` can hear of it.
  void receive_watched(Rank source, Tag tag, MutableBytes buffer, Request::Watcher& watcher,
                       Receive*& request) {
    request = &new_receive(source, tag, Request::Kind::receive);
    request->buffer = buffer;
    request->watcher = &watcher;
    receiver_.post(*request);
  }
  Receive& receive_staged(Rank source, Tag tag, std::unique_ptr<Staging> staging);
  Receive& claim(Rank source, Tag tag) { return receive(source, tag, {}, Request::Kind::claim); }

  /// `request` is done, and is not a claim that holds a message.
  void release(base::Completion& request) noexcept override {
    if (request.kind != Request::Kind::receive) return release_other(request);
    store_.recycle(static_cast<Receive&>(request));
    let_go(receives_);
  }
  /// Releases a request that has had no effect yet.
  bool cancel(base::Completion& request) noexcept override;
  /// Releases a request in any state. Its buffer is not touched again; a claim's message is
  /// dropped.
  void give_up(base::Completion& request) override;

  /// Whether every other rank has left or is lost, having sent nothing more with `tag`, and no
  /// message of this rank's is on its way to itself. It opens a connection to the first that may be
  /// there.
  bool has_no_senders(Tag tag);
  /// Whether `rank` takes no more messages in this context.
  [[nodiscard]] bool is_refused_by(Rank rank) { return sender_to(rank).error() != success; }
  /// Whether `rank` has left the job, and is not lost.
  [[nodiscard]] bool is_leaving(Rank rank) const noexcept {
    return store_.has_left(job_rank(rank));
  }
  /// Whether an unfinished request names a peer, and can go on only by a further call of that
  /// peer's.
  [[nodiscard]] bool awaits_peers_call(const Request& request) noexcept;

  Receiver& receiver() noexcept { return receiver_; }
  [[nodiscard]] Rank job_rank(Rank rank) const noexcept { return contexts_.members.job_rank(rank); }

  /// Puts it among the store's `scheduled_contexts` contexts. A request's watcher may call this.
  void schedule() noexcept { store_.scheduled_contexts.push_back(context_); }

  // The end of its incarnation. Each step that it can take stirs it.

  /// No more sends or receives will be started.
  void retire() noexcept;
  /// Drops the unexpected messages if no receive is left. That does not wait for the sends, or two
  /// ranks with a given-up send to each other would wait for ever.
  void close_if_idle();
  /// Whether it takes no more messages.
  [[nodiscard]] bool is_closed() const noexcept { return is_closed_; }
  [[nodiscard]] bool is_finished() const noexcept { return is_closed_ && sends_ == 0; }

  /// Call before telling peers that this rank has left. It has each that has a backlog here know.
  void before_leaving();

  // From the transport.

  bool on_run(Rank source, transport::Service service, Bytes records, pools::Fragment* frame) {
    if (service == transport::Service::messages)
      return receiver_.on_messages(source, records, frame);
    if (service == transport::Service::message_data) return receiver_.on_data(source, records);
    return senders_.knows(source) && sender_to(source).on_control(records);
  }
  void on_lost(Rank peer, Errc cause);
  /// `peer` starts no more sends or receives, until `on_lost`. Once nothing that it has sent can
  /// match, a probe that names it fails, and so does a collective's receive. A send fails if it
  /// needs its receive, and an eager one is dropped if it has no room. Call
  /// `MessageStore::mark_left` first.
  void on_left(Rank peer);
  /// `peer` will never take another message in this context.
  void on_gone(Rank peer, Errc cause) { sender_to(peer).on_gone(cause); }

  static constexpr Space space_of(std::uint32_t context) noexcept {
    return static_cast<Space>(context % 2);
  }

 private:
  bool reply_now(Rank destination, Tag tag, Bytes data);
  /// Counts a server's send, and returns whether it is for a client that has gone.
  bool is_late_reply(Rank destination) noexcept;
  Sender& sender_to(Rank destination) {
    Sender* sender = senders_.find(destination);
    return sender != nullptr ? *sender : add_sender(destination);
  }
  Sender& add_sender(Rank destination);
  Send& new_send(Rank destination, Tag tag, Bytes data);
  Send& start(Send& request);

  Receive& new_receive(Rank source, Tag tag, Request::Kind kind) {
    Receive& request = store_.new_receive();
    request.start(kind, *this);
    ++receives_;
    request.status = {source, tag, 0};
    return request;
  }
  void release_other(base::Completion& request) noexcept;
  void let_go(std::size_t& count) noexcept {
    if (--count == 0) [[unlikely]]
      schedule();
  }

  MessageStore& store_;
  // The requests that have not been released, and one more until it is retired.
  std::size_t receives_ = 1;
  std::size_t sends_ = 1;
  pools::PerPeer<Sender> senders_;
  Receiver receiver_;
  const ContextMap& contexts_;
  std::uint32_t context_;
  bool is_closed_ = false;
  Rank first_present_ = 0;  // the other ranks before it have left or are lost
};

inline Matcher& Request::matcher() const noexcept { return static_cast<Matcher&>(*owner); }

/// `Completion::release`, with no virtual call for a message.
inline void release(base::Completion& completion) noexcept {
  Request::is_one(completion) ? static_cast<Request&>(completion).matcher().release(completion)
                              : completion.release();
}

}  // namespace oriel::match
