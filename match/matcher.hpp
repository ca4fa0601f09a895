// One matching context: a space of tagged messages among an endpoint's ranks.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "match/inbox.hpp"
#include "match/sender.hpp"

namespace oriel::match {

/// No command blocks, and each trusts its caller to have checked ranks and tags. A request stays
/// with the caller until it is released, cancelled or given up.
class Matcher {
 public:
  Matcher(transport::Peers& peers, Store& store, std::uint32_t context)
      : peers_(peers),
        store_(store),
        context_(context),
        senders_(peers.size()),
        inbox_(peers, store, context) {}

  /// Sends an eager message if that needs no waiting, and is then done with `data`.
  bool send_now(Rank destination, Tag tag, Bytes data) {
    return sender_to(destination).send_now(tag, data);
  }
  Send& send(Rank destination, Tag tag, Bytes data, bool synchronous);
  /// Like `send_now`, but one message may also wait here as a copy, where a scan can find it.
  Errc try_send(Rank destination, Tag tag, Bytes data);

  Receive& receive(Rank source, Tag tag, MutableBytes buffer,
                   Request::Kind kind = Request::Kind::receive) {
    Receive& request = store_.new_receive(kind);
    request.matcher = this;
    request.status = {source, tag, 0};
    request.buffer = buffer;
    inbox_.post(request);
    return request;
  }
  Receive& claim(Rank source, Tag tag) { return receive(source, tag, {}, Request::Kind::claim); }

  /// `request` is done, and is not a claim that holds a message.
  void release(Request& request) noexcept { store_.release(request); }
  /// Releases a request that has had no effect yet.
  bool cancel(Request& request) noexcept;
  /// Releases a request in any state. Its buffer is not touched again; a claim's message is
  /// dropped.
  void give_up(Request& request);

  Inbox& inbox() noexcept { return inbox_; }

  bool on_run(Rank source, transport::Service service, Bytes records, pools::Fragment& frame) {
    if (service == transport::Service::messages) return inbox_.on_messages(source, records, &frame);
    if (service == transport::Service::message_data) return inbox_.on_data(source, records);
    return senders_[source] && senders_[source]->on_control(records);
  }
  void on_lost(Rank peer, Errc cause);

 private:
  Sender& sender_to(Rank destination) {
    return senders_[destination] ? *senders_[destination] : add_sender(destination);
  }
  Sender& add_sender(Rank destination);

  transport::Peers& peers_;
  Store& store_;
  std::uint32_t context_;
  std::vector<std::unique_ptr<Sender>> senders_;
  Inbox inbox_;
};

}  // namespace oriel::match
