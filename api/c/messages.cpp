// Sends, receives and probes.
#include "api/c/groups.hpp"

using namespace oriel::c;

struct oriel_message {
  oriel::Message message;
};

namespace {

/// Calls `use` with the memory's bytes, followed by its layout if it has one.
template <class Memory, class Use>
auto with(const Memory& memory, Use use) {
  const auto bytes = bytes_of(memory.base, memory.size);
  if (memory.layout == nullptr) [[likely]]
    return use(bytes);
  return use(bytes, memory.layout->layout);
}

template <class Memory, class Start>
int start(oriel_request* request, const Memory& memory, Start start) {
  return guarded([&] {
    new_request(request);  // which is what a failure leaves
    new (request) oriel::Request(with(memory, start));
  });
}

oriel::Status status_from(const oriel_status* status) {
  const auto& [source, tag, bytes, client] = required(status, "the status to reply to");
  return {source, tag, bytes, client};
}

}  // namespace

int oriel_send(oriel_group* group, int destination, uint64_t tag, oriel_source data,
               int64_t timeout) {
  return guarded([&] {
    with(data, [&](const auto&... memory) {
      group_of(group).send(destination, tag, memory..., after(timeout));
    });
  });
}

int oriel_send_async(oriel_group* group, int destination, uint64_t tag, oriel_source data,
                     oriel_request* request) {
  return start(request, data, [&](const auto&... memory) {
    return group_of(group).send_async(destination, tag, memory...);
  });
}

int oriel_reply(oriel_group* group, const oriel_status* to, uint64_t tag, oriel_source data,
                int64_t timeout) {
  return guarded([&] {
    with(data, [&](const auto&... memory) {
      group_of(group).reply(status_from(to), tag, memory..., after(timeout));
    });
  });
}

int oriel_reply_async(oriel_group* group, const oriel_status* to, uint64_t tag, oriel_source data,
                      oriel_request* request) {
  return start(request, data, [&](const auto&... memory) {
    return group_of(group).reply_async(status_from(to), tag, memory...);
  });
}

int oriel_send_synchronous(oriel_group* group, int destination, uint64_t tag, oriel_source data,
                           int64_t timeout) {
  return guarded([&] {
    with(data, [&](const auto&... memory) {
      group_of(group).send_synchronous(destination, tag, memory..., after(timeout));
    });
  });
}

int oriel_send_synchronous_async(oriel_group* group, int destination, uint64_t tag,
                                 oriel_source data, oriel_request* request) {
  return start(request, data, [&](const auto&... memory) {
    return group_of(group).send_synchronous_async(destination, tag, memory...);
  });
}

int oriel_receive(oriel_group* group, int source, uint64_t tag, oriel_sink buffer,
                  oriel_status* status, int64_t timeout) {
  const auto receive = [&](const auto&... memory) {
    return group_of(group).receive(source, tag, memory..., after(timeout));
  };
  return guarded([&] { report(with(buffer, receive), status); }, status);
}

int oriel_receive_async(oriel_group* group, int source, uint64_t tag, oriel_sink buffer,
                        oriel_request* request) {
  return start(request, buffer, [&](const auto&... memory) {
    return group_of(group).receive_async(source, tag, memory...);
  });
}

int oriel_probe(oriel_group* group, int source, uint64_t tag, oriel_status* status,
                int64_t timeout) {
  return guarded([&] { report(group_of(group).probe(source, tag, after(timeout)), status); });
}

// The handle is allocated before the probe, so that a lack of memory loses no message.
int oriel_matched_probe(oriel_group* group, int source, uint64_t tag, oriel_message** message,
                        oriel_status* status, int64_t timeout) {
  return make_handle(message, [&] {
    auto* found = new oriel_message{group_of(group).matched_probe(source, tag, after(timeout))};
    report(found->message.status(), status);
    return found;
  });
}

int oriel_message_receive_async(oriel_message* message, oriel_sink buffer, oriel_request* request) {
  const int outcome = start(request, buffer, [&](const auto&... memory) {
    return required(message, "the message").message.receive_async(memory...);
  });
  if (outcome == ORIEL_OK) delete message;
  return outcome;
}

void oriel_message_free(oriel_message* message) { delete message; }
