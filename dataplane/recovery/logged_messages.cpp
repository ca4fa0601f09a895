// Logged messaging: sends, receives and probes.
#include "dataplane/messaging/packing.hpp"
#include "dataplane/messaging/requests.hpp"
#include "dataplane/recovery/logged_messaging.hpp"

namespace oriel::dataplane {

// The log has a copy, so a send is complete at once. A blocking one still waits if its receiver is
// far behind, which bounds the memory of the sends that are queued.
base::Completion* LoggedMessaging::start_send(Runner& group, Rank to, Tag tag, Bytes data,
                                              SendMode mode, Deadline deadline) {
  using Mode = recovery::SenderLog::Mode;
  recovery::LoggedGroup& logged = group_of(group);
  if (mode == SendMode::synchronous)
    return call([&] { return &incarnation_.send_synchronous(logged, to, tag, data); });
  const bool is_throttled = call([&] {
    incarnation_.send(logged, logged.context(), to, tag, data,
                      mode == SendMode::blocking ? Mode::blocking : Mode::asynchronous);
    return incarnation_.throttling_send(logged, to) != nullptr;
  });
  // The receiver may be waiting for a collective's step, so the stepping thread must not stop here,
  // nor the only thread that can still run.
  if (is_throttled && stepping_thread_ != this_thread()) [[unlikely]] {
    auto monitor = WaitMonitor::without_collective_steps(node_, deadline);
    std::optional<Time> next_check = Time();
    const auto may_go_on = [&] {
      Completion* send = incarnation_.throttling_send(logged, to);
      if (send == nullptr || is_alone_with_collectives(next_check)) return true;
      monitor.check_request(*send);
      return false;
    };
    await(may_go_on, deadline);
  }
  return nullptr;
}

base::Completion* LoggedMessaging::start_send(Runner& group, Rank to, Tag tag, Bytes data,
                                              const datatype::Typemap& typemap, SendMode mode,
                                              Deadline deadline) {
  return start_send(group, to, tag, {pack(data, typemap).get(), typemap.size()}, mode, deadline);
}

Errc LoggedMessaging::try_send(Runner& group, Rank to, Tag tag, Bytes data) noexcept try {
  start_send(group, to, tag, data, SendMode::asynchronous, {});
  return success;
} catch (const Error& failure) {
  return cause_of(failure);
}

recovery::LoggedRequest& LoggedMessaging::post_receive(
    Runner& group, const Status& pattern, MutableBytes buffer, base::HeapBytes staging,
    std::optional<LoggedRequest::Destination> destination) {
  const ReceiveScope scope(*this);
  return *call([&] {
    return &incarnation_.receive(group_of(group), group_of(group).context(), pattern, buffer,
                                 std::move(staging), std::move(destination));
  });
}

// With no deadline the receive cannot time out, so it needs no decision and takes one command.
Status LoggedMessaging::receive(Runner& group, Rank from, Tag tag, MutableBytes buffer,
                                Deadline deadline) {
  if (!is_unlimited(deadline) || has_background_collectives())
    return wait_for(node_, post_receive(group, {from, tag}, buffer), deadline);
  const ReceiveScope scope(*this);
  LoggedRequest* request = nullptr;
  Status status;
  WaitMonitor monitor(node_, {});
  await([&] {
    if (request == nullptr) {
      request =
          &incarnation_.receive(group_of(group), group_of(group).context(), {from, tag}, buffer);
      incarnation_.run_deferred();
    }
    if (!is_finished(request, monitor)) return false;
    status = collect(node_, request);
    return true;
  });
  return status;
}

base::Completion& LoggedMessaging::start_receive(Runner& group, Rank from, Tag tag,
                                                 MutableBytes buffer) {
  return post_receive(group, {from, tag}, buffer);
}

base::Completion& LoggedMessaging::start_receive(Runner& group, Rank from, Tag tag,
                                                 MutableBytes buffer, SharedTypemap typemap) {
  base::HeapBytes staging = packing_buffer(typemap->size());
  const MutableBytes packed(staging.get(), typemap->size());
  return post_receive(group, {from, tag}, packed, std::move(staging),
                      {{buffer, std::move(typemap)}});
}

// A replay waits for the message to arrive again. Otherwise a receive that was posted earlier, and
// had matched by then, could now be cancelled.
Errc LoggedMessaging::find_message(recovery::LoggedGroup& group, const Status& pattern,
                                   Deadline deadline, Status& found) {
  constexpr Status source_lost{0, any_tag, 0};  // logged as a result, so that a replay repeats it
  WaitMonitor monitor(node_, deadline);
  const auto check = [&](match::Matcher& matcher, const Status& in_job, Errc outcome) {
    return monitor.check_probe(group.members(), matcher, in_job, outcome);
  };
  const auto attempt = [&](Status& result) {
    const Errc outcome = incarnation_.probe(group, pattern, result, check);
    if (outcome != Errc::peer_lost) return outcome;
    result = source_lost;
    return success;
  };
  const auto is_ready = [&](const Status& result) {
    Status again;
    return result.tag == source_lost.tag || !incarnation_.replays_all_messages() ||
           incarnation_.probe(group, result, again) != Errc::would_block;
  };
  Status result;
  const Errc outcome = decide({recovery::Call::probe, pattern.tag, group.context(), pattern.source},
                              deadline, result, attempt, is_ready);
  if (outcome != success) return outcome;
  if (result.tag == source_lost.tag) return Errc::peer_lost;
  found = result;
  if (pattern.source == any_source)
    node_.executor.call([&] { incarnation_.note_wildcard_probe(group, pattern.tag, found); });
  return success;
}

// A claimed message is received into the heap, since a restart discards the matcher that holds it.
Errc LoggedMessaging::probe(Runner& group, const Status& pattern, Deadline deadline, Status& found,
                            Completion** claim) {
  const Errc outcome = find_message(group_of(group), pattern, deadline, found);
  if (outcome != success || claim == nullptr) return outcome;
  base::HeapBytes staging = base::private_copy({}, found.bytes);
  if (!staging) return Errc::out_of_memory;
  const MutableBytes buffer(staging.get(), found.bytes);
  LoggedRequest& request = post_receive(group, found, buffer, std::move(staging));
  node_.executor.call([&request] { request.is_matched = true; });
  *claim = &request;
  return success;
}

Errc LoggedMessaging::try_probe(Runner& group, const Status& pattern, Status& found,
                                Completion** claim) noexcept try {
  const Errc outcome = probe(group, pattern, Deadline::immediate(), found, claim);
  return outcome == Errc::timed_out ? Errc::would_block : outcome;
} catch (const Error& failure) {
  return cause_of(failure);
}

Errc LoggedMessaging::view_claimed(Completion& claim, Deadline deadline, Bytes& payload) {
  payload = request_of(claim).buffer;
  return await_one(claim, deadline) ? claim.error : Errc::timed_out;
}

void LoggedMessaging::receive_claimed(Completion& claim, std::size_t /*size*/, MutableBytes buffer,
                                      SharedTypemap typemap) {
  node_.executor.call([&, &request = request_of(claim)] {
    request.destination = {buffer, std::move(typemap)};
    if (request.done && request.error == success) request.error = request.unpack();
  });
}

}  // namespace oriel::dataplane
