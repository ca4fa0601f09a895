#include "match/matcher.hpp"

namespace oriel::match {

Sender& Matcher::add_sender(Rank destination) {
  senders_[destination] = std::make_unique<Sender>(peers_.connect(destination), store_, context_);
  return *senders_[destination];
}

Send& Matcher::send(Rank destination, Tag tag, Bytes data, bool synchronous) {
  Sender& sender = sender_to(destination);
  Send& request = store_.new_send();
  request.matcher = this;
  request.status = {destination, tag, data.size()};
  request.synchronous = synchronous;
  request.stream.start(data);
  if (sender.connection().error() == success) {
    sender.enqueue(request);
  } else {
    store_.finish(request, sender.connection().error());
  }
  return request;
}

Errc Matcher::try_send(Rank destination, Tag tag, Bytes data) {
  Sender& sender = sender_to(destination);
  if (sender.send_now(tag, data)) return success;
  if (sender.has_backlog()) return Errc::would_block;
  give_up(send(destination, tag, data, false));
  return sender.connection().error();
}

bool Matcher::cancel(Request& request) noexcept {
  const bool withdrawn =
      request.kind == Request::Kind::send
          ? senders_[request.status.source]->withdraw(static_cast<Send&>(request))
          : inbox_.withdraw(static_cast<Receive&>(request));
  if (withdrawn) store_.release(request);
  return withdrawn;
}

void Matcher::give_up(Request& request) {
  if (request.kind == Request::Kind::claim) {
    request.orphaned = true;
    inbox_.read(static_cast<Receive&>(request), {});
  } else if (request.done) {
    store_.release(request);
  } else if (request.kind == Request::Kind::send) {
    request.orphaned = true;
    static_cast<Send&>(request).stream.give_back(senders_[request.status.source]->connection());
  } else {
    inbox_.give_up(static_cast<Receive&>(request));
    store_.release(request);
  }
}

void Matcher::on_lost(Rank peer, Errc cause) {
  if (senders_[peer]) senders_[peer]->on_lost(cause);
  inbox_.on_lost(peer, cause);
}

}  // namespace oriel::match
