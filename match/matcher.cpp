#include "match/matcher.hpp"

namespace oriel::match {

[[gnu::noinline]] Sender& Matcher::add_sender(Rank destination) {
  return senders_.make(destination, directory_.connect(destination), store_,
                       directory_.context_at(destination, space_of(context_)));
}

[[gnu::noinline]] Send& Matcher::send(Rank destination, Tag tag, Bytes data, bool synchronous,
                                      Label label) {
  Sender& sender = sender_to(destination);
  Send& request = store_.new_send();
  ++sends_;
  request.matcher = this;
  request.status = {destination, tag, data.size()};
  request.synchronous = synchronous;
  request.label = label;
  request.stream.start(data);
  const Errc error = is_stranger(destination) ? Errc::peer_lost : sender.error();
  error == success ? sender.enqueue(request) : store_.finish(request, error);
  return request;
}

Errc Matcher::try_send(Rank destination, Tag tag, Bytes data) {
  if (is_stranger(destination)) return Errc::peer_lost;
  Sender& sender = sender_to(destination);
  if (sender.send_now(tag, data)) return success;
  if (sender.has_backlog()) return Errc::would_block;
  give_up(send(destination, tag, data, false));
  return sender.error();
}

Receive& Matcher::receive_staged(Rank source, Tag tag, std::unique_ptr<Staging> staging) {
  Receive& request = new_receive(source, tag, Request::Kind::staged);
  request.stage(std::move(staging));
  inbox_.post(request);
  return request;
}

[[gnu::noinline]] void Matcher::release_other(Request& request) noexcept {
  if (request.kind == Request::Kind::send) {
    store_.recycle(static_cast<Send&>(request));
    return let_go(sends_);
  }
  auto& receive = static_cast<Receive&>(request);
  receive.staging.reset();
  store_.recycle(receive);
  let_go(receives_);
}

bool Matcher::cancel(Request& request) noexcept {
  if (request.done) return false;
  const bool withdrawn =
      request.kind == Request::Kind::send
          ? sender_to(request.status.source).withdraw(static_cast<Send&>(request))
          : inbox_.withdraw(static_cast<Receive&>(request));
  if (withdrawn) release(request);
  return withdrawn;
}

void Matcher::give_up(Request& request) {
  if (request.kind == Request::Kind::claim) {
    request.orphaned = true;
    inbox_.read(static_cast<Receive&>(request), MutableBytes());
  } else if (request.done) {
    release(request);
  } else if (request.kind == Request::Kind::send) {
    request.orphaned = true;
    static_cast<Send&>(request).stream.give_back(sender_to(request.status.source).connection());
  } else {
    inbox_.give_up(static_cast<Receive&>(request));
    release(request);
  }
}

void Matcher::retire() noexcept {
  let_go(receives_);
  let_go(sends_);
}

void Matcher::fade() {
  if (receives_ == 0 && !std::exchange(deaf_, true)) inbox_.close();
}

void Matcher::on_lost(Rank peer, Errc cause) {
  if (senders_.knows(peer)) sender_to(peer).on_lost(cause);
  inbox_.on_lost(peer, cause);
}

}  // namespace oriel::match
