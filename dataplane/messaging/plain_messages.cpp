// Plain messaging: packed messages, probes and collectives.
#include <algorithm>

#include "dataplane/messaging/packing.hpp"
#include "dataplane/messaging/plain_messaging.hpp"

namespace oriel::dataplane {
namespace {

std::unique_ptr<match::Staging> make_staging(MutableBytes buffer, Messaging::SharedTypemap typemap,
                                             std::size_t size) {
  return std::make_unique<match::Staging>(
      match::Staging{packing_buffer(size), size, std::move(typemap), buffer.data()});
}

// A message that a probe has just found is the earliest of its source and tag, and no posted
// receive matches it. So a claim for that source and tag gets the same message, even if it is still
// in its sender's backlog.
Errc probe_once(match::Matcher& matcher, const Status& pattern, WaitMonitor& monitor, Status& found,
                base::Completion** claim) {
  const Errc outcome = monitor.check_probe(matcher.members(), matcher, pattern,
                                           matcher.receiver().probe(pattern, found));
  if (outcome == success && claim != nullptr) *claim = &matcher.claim(found.source, found.tag);
  return outcome;
}

}  // namespace

base::Completion* PlainMessaging::start_send(Runner& group, Rank to, Tag tag, Bytes data,
                                             const datatype::Typemap& typemap, SendMode mode,
                                             Deadline /*deadline*/) {
  base::HeapBytes packed = pack(data, typemap);
  const Bytes message(packed.get(), typemap.size());
  return node_.executor.call([&]() -> Completion* {
    match::Send* send = inject_or_enqueue(node_, matcher_of(group), to, tag, message, mode);
    if (send != nullptr) send->stream.adopt(std::move(packed), message.size());
    return send;
  });
}

base::Completion* PlainMessaging::start_reply(Runner& group, const Status& to, Tag tag, Bytes data,
                                              const datatype::Typemap* typemap, SendMode mode,
                                              Deadline deadline) {
  match::Matcher& matcher = matcher_of(group);
  if (!matcher.is_client(to.source))
    return Messaging::start_reply(group, to, tag, data, typemap, mode, deadline);
  const match::ClientId client = match::ClientId::from_number(to.client);
  if (client.rank != to.source) {
    throw Error(Errc::invalid_argument,
                "the status names no client; reply to one that a receive or probe has given");
  }
  base::HeapBytes packed = typemap != nullptr ? pack(data, *typemap) : nullptr;
  const Bytes message = typemap != nullptr ? Bytes(packed.get(), typemap->size()) : data;
  return node_.executor.call([&]() -> Completion* {
    match::Send* send = matcher.reply(client, tag, message);
    if (send != nullptr && packed) send->stream.adopt(std::move(packed), message.size());
    if (send == nullptr && mode == SendMode::blocking) node_.runtime.engine().transmit();
    return send;
  });
}

base::Completion& PlainMessaging::start_receive(Runner& group, Rank from, Tag tag,
                                                MutableBytes buffer, SharedTypemap typemap) {
  const std::size_t size = typemap->size();
  auto staging = make_staging(buffer, std::move(typemap), size);
  return *node_.executor.call([from, tag, &staging, &matcher = matcher_of(group)] {
    return &matcher.receive_staged(from, tag, std::move(staging));
  });
}

Errc PlainMessaging::probe(Runner& group, const Status& pattern, Deadline deadline, Status& found,
                           Completion** claim) {
  WaitMonitor monitor(node_, deadline);
  return node_.executor.run(
      deadline, [&] { return probe_once(matcher_of(group), pattern, monitor, found, claim); });
}

Errc PlainMessaging::try_probe(Runner& group, const Status& pattern, Status& found,
                               Completion** claim) noexcept {
  WaitMonitor monitor(node_, Deadline::immediate());
  return try_twice(node_.executor,
                   [&] { return probe_once(matcher_of(group), pattern, monitor, found, claim); });
}

Errc PlainMessaging::view_claimed(Completion& claim, Deadline deadline, Bytes& payload) {
  return node_.executor.run(deadline, [&receive = static_cast<match::Receive&>(claim), &payload] {
    return receive.matcher().receiver().view_payload(receive, payload);
  });
}

void PlainMessaging::receive_claimed(Completion& claim, std::size_t size, MutableBytes buffer,
                                     SharedTypemap typemap) {
  auto& receive = static_cast<match::Receive&>(claim);
  if (!typemap) {
    return node_.executor.call(
        [&receive, buffer] { receive.matcher().receiver().read(receive, buffer); });
  }
  size = std::min(size, typemap->size());
  auto staging = make_staging(buffer, std::move(typemap), size);
  node_.executor.call([&] { receive.matcher().receiver().read(receive, std::move(staging)); });
}

// A rank that times out revokes the group, so that the others do not wait for it.
Errc PlainMessaging::run_collective(Runner& group, Deadline deadline,
                                    const std::function<Errc(Runner&)>& start) {
  Engine& engine = node_.runtime.engine();
  const auto step = [&, monitor = WaitMonitor(node_, deadline), has_started = false]() mutable {
    const bool is_first = !std::exchange(has_started, true);
    Errc outcome = is_first ? start(group) : success;
    DirectWait wait(node_.executor, deadline);
    if (outcome == success) outcome = group.advance(is_first ? &wait : nullptr);
    outcome == Errc::would_block ? monitor.check_collective(group) : engine.transmit();
    return outcome;
  };
  return node_.executor.run(deadline, step, [&] {
    group_of(group).revoke();
    engine.transmit();
  });
}

base::Completion& PlainMessaging::start_collective(Runner& group,
                                                   const collective::Arguments& arguments) {
  return *node_.executor.call([&] {
    collective::Operation& operation = group.enqueue(arguments);
    if (!group.background_hook.is_linked()) node_.background_runners.push_back(group);
    try {
      group.progress();
    } catch (...) {
      operation.give_up();
      throw;
    }
    node_.runtime.engine().transmit();
    return &operation;
  });
}

}  // namespace oriel::dataplane
