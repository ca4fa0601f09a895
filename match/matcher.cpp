#include "match/matcher.hpp"

namespace oriel::match {

[[gnu::noinline]] Sender& Matcher::add_sender(Rank destination) {
  return senders_.make(destination, contexts_.connect(destination), store_,
                       contexts_.context_at(destination, space_of(context_.id)));
}

[[gnu::noinline]] bool Matcher::send_now_to_client(Rank destination, Tag tag, Bytes data) {
  ReplyTracker& replies = *receiver_.replies();
  if (!replies.may_send(destination) || !sender_to(destination).send_now(tag, data)) return false;
  replies.on_sent(destination);
  return true;
}

bool Matcher::refuse_late_reply(Rank destination) noexcept {
  ReplyTracker* replies = receiver_.replies();
  if (replies == nullptr || replies->may_send(destination)) return false;
  replies->on_sent(destination);
  return true;
}

inline Send& Matcher::new_send(Rank destination, Tag tag, Bytes data, bool synchronous, Label label,
                               bool is_user_send) {
  Send& request = store_.new_send();
  ++sends_;
  request.start(Request::Kind::send, *this);
  request.status = {destination, tag, data.size()};
  request.synchronous = synchronous;
  request.is_user_send = is_user_send;
  request.is_lost = request.has_timed_out = false;
  request.label = label;
  request.stream.start(data);
  return request;
}

inline void Matcher::submit(Sender& sender, Send& request, bool is_late) {
  if (const Errc error = is_late ? Errc::peer_lost : sender.error(); error != success) {
    request.is_lost = sender.connection().error() != success;
    request.finish(error);
  } else {
    sender.enqueue(request);
  }
}

[[gnu::noinline]] Send& Matcher::start_send(Rank destination, Tag tag, Bytes data, bool synchronous,
                                            Label label, bool is_user_send) {
  Sender& sender = sender_to(destination);
  Send& request = new_send(destination, tag, data, synchronous, label, is_user_send);
  const bool is_late = refuse_late_reply(destination);
  if (!is_late && receiver_.replies() != nullptr) receiver_.replies()->on_sent(destination);
  submit(sender, request, is_late);
  return request;
}

Send* Matcher::reply(ClientId client, Tag tag, Bytes data) {
  ReplyTracker& replies = *receiver_.replies();
  Sender& sender = sender_to(client.rank);
  const bool is_late = replies.has_left(client);
  replies.on_replied(client);
  if (!is_late && sender.send_now(tag, data)) return nullptr;
  Send& request = new_send(client.rank, tag, data, false, no_label, true);
  submit(sender, request, is_late);
  return &request;
}

void Matcher::send_detached(Rank destination, Tag tag, Bytes data) {
  if (send_alone(destination, tag, data)) return;
  give_up(start_send(destination, tag, data, false, no_label, false));
}

Errc Matcher::try_send(Rank destination, Tag tag, Bytes data) {
  if (send_now(destination, tag, data)) return success;
  if (refuse_late_reply(destination)) return Errc::peer_lost;
  const Sender& sender = sender_to(destination);
  if (sender.has_backlog()) return Errc::would_block;
  if (sender.error() != success) return sender.error();
  give_up(send(destination, tag, data, false));
  return sender.error();
}

Receive& Matcher::receive_staged(Rank source, Tag tag, std::unique_ptr<Staging> staging) {
  Receive& request = new_receive(source, tag, Request::Kind::staged_receive);
  request.stage(std::move(staging));
  receiver_.post(request);
  return request;
}

[[gnu::noinline]] void Matcher::release_other(base::Completion& request) noexcept {
  if (request.kind == Request::Kind::send) {
    store_.recycle(static_cast<Send&>(request));
    return drop_reference(sends_);
  }
  auto& receive = static_cast<Receive&>(request);
  receive.staging.reset();
  store_.recycle(receive);
  drop_reference(receives_);
}

bool Matcher::cancel(base::Completion& request) noexcept {
  if (request.done) return false;
  const bool withdrawn =
      request.kind == Request::Kind::send
          ? sender_to(request.status.source).withdraw(static_cast<Send&>(request))
          : receiver_.withdraw(static_cast<Receive&>(request));
  if (withdrawn) release(request);
  return withdrawn;
}

void Matcher::give_up(base::Completion& request) {
  if (request.kind == Request::Kind::claim) {
    request.detached = true;
    receiver_.read(static_cast<Receive&>(request), MutableBytes());
  } else if (request.done) {
    if (request.kind == Request::Kind::send) {
      store_.record_if_lost(static_cast<const Send&>(request), job_rank(request.status.source));
    }
    release(request);
  } else if (request.kind == Request::Kind::send) {
    request.detached = true;
    static_cast<Send&>(request).stream.release_buffer(
        sender_to(request.status.source).connection());
  } else {
    receiver_.give_up(static_cast<Receive&>(request));
    release(request);
  }
}

void Matcher::retire() noexcept {
  drop_reference(receives_);
  drop_reference(sends_);
}

void Matcher::close_if_idle() {
  if (receives_ == 0 && !std::exchange(is_closed_, true)) receiver_.close();
}

void Matcher::before_leaving() {
  if (!store_.has_sends()) return;
  for (Rank peer = 0; peer < senders_.size(); ++peer) {
    if (Sender* sender = senders_.find(peer)) sender->make_backlog_known();
  }
}

void Matcher::on_left(Rank peer) {
  if (Sender* sender = senders_.find(peer)) sender->on_left();
  receiver_.on_left(peer);
}

void Matcher::on_lost(Rank peer, Errc cause) {
  store_.forget_left(contexts_.members.job_rank(peer));
  if (senders_.knows(peer)) sender_to(peer).on_lost(cause);
  receiver_.on_lost(peer, cause);
}

}  // namespace oriel::match
