// One matching context: a space of tagged messages among a group's ranks.
#pragma once

#include <cstdint>
#include <memory>

#include "match/context_map.hpp"
#include "match/receiver.hpp"
#include "match/sender.hpp"

namespace oriel::match {

/// The equivalent of an MPI communicator's context: a `Sender` for each peer, and one `Receiver`.
///
/// An *eager* message, of up to `eager_limit` bytes, travels with its envelope and spends credit.
/// If no receive is posted, it waits in the receiver's unexpected queue. Any other goes by
/// *rendezvous*:
///
/// 1. `Sender::advance_backlog` writes a `request_to_send`, with the message's size and an id.
/// 2. `Receiver::on_request_to_send` matches that, or queues it as unexpected.
/// 3. Once it has a buffer, `Receiver::send_clear_to_send` asks for the bytes that fit.
/// 4. `Sender::on_control_record` starts a stream, and `advance_streams` writes it as data records.
/// 5. `Receiver::on_data` fills the buffer, and `complete_message` finishes the receive. The send
///    finishes when its stream needs the caller's memory no more.
///
/// No call blocks, and each trusts its caller to have checked ranks and tags. A request belongs to
/// the caller until it is released, cancelled or given up.
class Matcher final : public MessageOwner {
 public:
  /// `context` is this rank's id for the context.
  Matcher(const ContextMap& contexts, MessageStore& store, std::uint32_t context)
      : store_(store),
        senders_(contexts.members.size(), contexts.peers.reaper()),
        receiver_(contexts, store, space_of(context)),
        contexts_(contexts),
        context_{context} {}

  /// Injects an eager message, with no request. Returns false if it would have to wait.
  bool send_now(Rank destination, Tag tag, Bytes data) {
    if (receiver_.replies() != nullptr) [[unlikely]]
      return send_now_to_client(destination, tag, data);
    return sender_to(destination).send_now(tag, data);
  }
  /// The same for a message that is not to wait for others to share its frame. The caller still
  /// has to transmit.
  [[gnu::always_inline]] bool send_alone(Rank destination, Tag tag, Bytes data) {
    Sender* sender = receiver_.replies() == nullptr ? senders_.find(destination) : nullptr;
    return (sender != nullptr && sender->send_directly(tag, data)) ||
           send_now(destination, tag, data);
  }
  Send& send(Rank destination, Tag tag, Bytes data, bool synchronous, Label label = no_label) {
    const bool is_user_send = space_of(context_.id) == Space::messages && label == no_label;
    return start_send(destination, tag, data, synchronous, label, is_user_send);
  }
  bool send_now(Rank destination, Tag tag, Bytes data, Label label) {
    return sender_to(destination).send_now(tag, data, label);
  }
  /// Whether these are a server's messages, and `rank` is one that it gives to clients.
  [[nodiscard]] bool is_client(Rank rank) const noexcept {
    return receiver_.replies() != nullptr && rank != transport::server_rank;
  }
  /// Sends to that very client, or fails if it has gone. Returns null if the message was injected.
  Send* reply(ClientId client, Tag tag, Bytes data);
  [[nodiscard]] std::size_t unfinished_sends() const noexcept { return sends_ - 1; }
  /// Sends a small message without waiting, from a copy if need be. No failure is reported.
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
  /// See `Receiver::receive_directly`.
  template <std::derived_from<FrameWaiter> Waiter>
  bool receive_directly(Status& status, MutableBytes buffer, Waiter& waiter) {
    return receiver_.receive_directly(context_.id, status, buffer, waiter);
  }
  /// Sets `request` before `watcher` can be called, which may be at once.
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
    drop_reference(receives_);
  }
  /// Releases a request that has had no effect yet.
  bool cancel(base::Completion& request) noexcept override;
  /// Releases a request in any state. Its buffer is not touched again; a claim's message is
  /// dropped.
  void give_up(base::Completion& request) override;

  [[nodiscard]] const Members& group_of(const Completion& /*request*/) const noexcept override {
    return members();
  }
  [[nodiscard]] std::size_t capacity_of(const Completion& receive) const noexcept override {
    return posted_for(receive)->buffer.size();
  }
  [[nodiscard]] const Receive* posted_for(const Completion& receive) const noexcept override {
    return static_cast<const Receive*>(&receive);
  }
  void fail_unmatched(Completion& receive, Rank /*gone*/) override {
    receiver_.withdraw(static_cast<Receive&>(receive));
    receive.finish(Errc::peer_lost);
  }

  /// Whether `rank` has closed this context, or is lost.
  [[nodiscard]] bool is_refused_by(Rank rank) { return sender_to(rank).error() != success; }
  /// Whether `rank` has left the job, and is not lost.
  [[nodiscard]] bool is_leaving(Rank rank) const noexcept {
    return store_.has_left(job_rank(rank));
  }

  Receiver& receiver() noexcept { return receiver_; }
  [[nodiscard]] const Members& members() const noexcept { return contexts_.members; }
  [[nodiscard]] Rank job_rank(Rank rank) const noexcept { return contexts_.members.job_rank(rank); }

  /// Has `GroupTable::run_scheduled` visit this context after the poll. A watcher may call it.
  void schedule() noexcept {
    if (!context_.hook.is_linked()) store_.scheduled_contexts.push_back(context_);
  }

  // Closing. The context schedules itself whenever its last send or receive is released.

  /// No more sends or receives will be started.
  void retire() noexcept;
  /// Once it is retired and has no receive left, drops the unexpected messages. It must not wait
  /// for the sends too: two ranks with a given-up send to each other would wait for ever.
  void close_if_idle();
  /// Whether it takes no more messages.
  [[nodiscard]] bool is_closed() const noexcept { return is_closed_; }
  [[nodiscard]] bool is_finished() const noexcept { return is_closed_ && sends_ == 0; }

  /// Reports each backlog, so that no peer concludes that this rank has nothing more for it. Call
  /// it before telling them that this rank has left.
  void before_leaving();

  // From the transport.

  bool on_run(Rank source, transport::Service service, Bytes records, pools::Fragment* frame) {
    if (service == transport::Service::messages)
      return receiver_.on_messages(source, records, frame);
    if (service == transport::Service::message_data) return receiver_.on_data(source, records);
    return senders_.knows(source) && sender_to(source).on_control(records);
  }
  void on_lost(Rank peer, Errc cause);
  /// `peer` has left the job, and starts no more sends or receives. A probe or a collective's
  /// receive that names it fails once none of its messages can match. A rendezvous send to it
  /// fails, and an eager one is dropped if it has no credit. Call `MessageStore::mark_left` first.
  void on_left(Rank peer);
  /// `peer` will never take another message in this context.
  void on_closed(Rank peer, Errc cause) { sender_to(peer).on_closed(cause); }

  static constexpr Space space_of(std::uint32_t context) noexcept {
    return static_cast<Space>(context % 2);
  }

 private:
  [[gnu::noinline]] bool send_now_to_client(Rank destination, Tag tag, Bytes data);
  /// Whether a server's send is for a client that has gone. If so, it counts as made.
  bool refuse_late_reply(Rank destination) noexcept;
  Sender& sender_to(Rank destination) {
    Sender* sender = senders_.find(destination);
    return sender != nullptr ? *sender : add_sender(destination);
  }
  [[gnu::noinline]] Sender& add_sender(Rank destination);
  [[gnu::noinline]] Send& start_send(Rank destination, Tag tag, Bytes data, bool synchronous,
                                     Label label, bool is_user_send);
  Send& new_send(Rank destination, Tag tag, Bytes data, bool synchronous, Label label,
                 bool is_user_send);
  /// Puts a new send in its sender's backlog, unless it `is_late` or that sender has failed.
  static void submit(Sender& sender, Send& request, bool is_late);

  Receive& new_receive(Rank source, Tag tag, Request::Kind kind) {
    Receive& request = store_.new_receive();
    request.start(kind, *this);
    ++receives_;
    request.status = {source, tag, 0};
    return request;
  }
  void release_other(base::Completion& request) noexcept;
  void drop_reference(std::size_t& count) noexcept {
    if (--count == 0) [[unlikely]]
      schedule();
  }

  MessageStore& store_;
  // Reference counts: the unreleased requests, and one more until `retire`.
  std::size_t receives_ = 1;
  std::size_t sends_ = 1;
  pools::PerPeer<Sender> senders_;
  Receiver receiver_;
  const ContextMap& contexts_;
  ScheduledContext context_;
  bool is_closed_ = false;
};

inline Matcher& Request::matcher() const noexcept { return static_cast<Matcher&>(*owner); }

/// `Completion::release`, with no virtual call for a message.
inline void release(base::Completion& completion) noexcept {
  const auto release_request = [&] {
    static_cast<Request&>(completion).matcher().release(completion);
  };
  if (completion.kind == Request::Kind::receive) [[likely]]
    return release_request();
  Request::is_instance(completion) ? release_request() : completion.release();
}

}  // namespace oriel::match
