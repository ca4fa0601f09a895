// The wire records of tagged messages. Their channel is the receiver's id for the context.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <oriel/types.hpp>

#include "transport/connection.hpp"
#include "transport/wire_format.hpp"

namespace oriel::match {

using transport::Le32;
using transport::Le64;

/// Sender to receiver, in `Service::messages`. Each starts with an `Envelope`.
enum class MessageRecord : std::uint8_t {
  eager,            ///< Then the payload.
  eager_first,      ///< Then a `MessageInfo`, and the start of an eager payload.
  eager_next,       ///< Then more of that payload.
  request_to_send,  ///< Then a `MessageInfo`. The payload waits for `clear_to_send`.
  stalled,          ///< The sender has a backlog, and no credit to send it with.
  offer,            ///< Then a `MessageInfo`, an `Offer`, and all of the payload or none. See
                    ///< `BacklogScanner`.
  offers_end,
  label,          ///< The tag is the next message's `Label`, which otherwise goes up by one.
  backlog_empty,  ///< The backlog that `stalled` or an offer reported is empty.
  backlog_front,  ///< The envelope's tag is the serial of the next message, which follows a gap.
};

/// Receiver to sender, in `Service::message_control`. Each holds a `Control`.
enum class ControlRecord : std::uint8_t {
  credit,         ///< `amount` more; `detail` is 1 if eager messages are welcome.
  clear_to_send,  ///< Send the first `amount` bytes of message `id`. `detail` is 1 if its early
                  ///< pieces count among them.
  accept_offer,   ///< The offer `id` has matched a claim, and counts as a `request_to_send`.
  scan,  ///< Freeze the backlog, and offer each new message that is the oldest with its tag.
  scan_end,
  context_closed,  ///< No more messages are taken. On `no_context`, `id` is the context.
  query,       ///< Before `scan`: freeze the backlog, and offer the oldest `id` with tag `amount`.
  left,        ///< This rank has left the job. From here on, the channel is `no_context`.
  left_round,  ///< Round `id` of the barrier among the ranks that are leaving.
  deadlock_query,  ///< These three are followed by a `DeadlockDetector::Probe`.
  deadlock_reply,
  deadlock_abort,
};

inline constexpr std::uint32_t no_context = ~std::uint32_t{0};

/// Sends a control record that belongs to no context, unless the connection has failed.
template <class... Body>
void post_job_control(transport::Connection& connection, ControlRecord kind, const Body&... body) {
  if (connection.error() != success) return;
  transport::Channel(connection, transport::Service::message_control, no_context)
      .post(kind, 0, body...);
}

/// Sender to receiver, in `Service::message_data`: each starts with the message's id.
enum class DataRecord : std::uint8_t {
  piece,          ///< Then its next bytes.
  remote_buffer,  ///< Its next bytes are to be fetched from the sender's memory: zero-copy.
  placed,         ///< Then the 32-bit size of its next bytes, which a dataplane has already copied.
  early_piece,    ///< A `piece` that follows its `request_to_send` at once, and may be dropped.
};

/// A decoded record of `Service::message_data`.
struct DataChunk {
  DataRecord kind;
  std::uint32_t id;
  Bytes body;  ///< What follows the id.
};

/// Gives nothing if the record is too short for an id.
inline std::optional<DataChunk> decode_data(const transport::RecordHeader& header,
                                            Bytes body) noexcept {
  const auto* id = take<Le32>(body);
  if (id == nullptr) return std::nullopt;
  return DataChunk{static_cast<DataRecord>(header.kind), *id, body};
}

inline constexpr std::size_t data_header_size = sizeof(transport::RecordHeader) + sizeof(Le32);

/// Starts a record that has `size` bytes after the id, and returns where they go.
inline std::byte* write_data_header(std::byte* at, std::uint32_t id, std::size_t size,
                                    DataRecord kind = DataRecord::piece) noexcept {
  return transport::write(transport::write_header(at, kind, sizeof(Le32) + size), Le32(id));
}

/// Writes a whole `placed` record, and returns its end.
inline std::byte* write_placed(std::byte* at, std::uint32_t id, std::size_t size) noexcept {
  at = write_data_header(at, id, sizeof(Le32), DataRecord::placed);
  return transport::write(at, Le32(static_cast<std::uint32_t>(size)));
}

struct Envelope {
  Le32 sequence;
  Le64 tag;
};
static_assert(sizeof(Envelope) == 12);

/// Header prediction: whether `frame` is one eager record in `context`, with that sequence number
/// and tag, and nothing else. If so, it is left as the payload.
inline bool take_lone_eager(Bytes& frame, std::uint32_t context, transport::Sequence sequence,
                            Tag tag) noexcept {
  struct Headers {
    transport::RunHeader run;
    transport::RecordHeader record;
    Envelope envelope;
  };
  const auto* found = take<Headers>(frame);
  if (found == nullptr) return false;
  const auto& [run, record, envelope] = *found;
  return envelope.tag == tag && envelope.sequence == sequence && run.channel == context &&
         run.service == transport::Service::messages &&
         static_cast<MessageRecord>(record.kind) == MessageRecord::eager &&
         record.size == sizeof envelope + frame.size() && run.size == sizeof record + record.size;
}

struct MessageInfo {
  Le64 size;
  Le32 id;
};
static_assert(sizeof(MessageInfo) == 12);

/// Says where an offered message is in the backlog, and what lies ahead of it. A flag is 0 or 1.
struct Offer {
  Le64 serial;             ///< See `Send::serial`.
  std::uint8_t among_all;  ///< `follows` refers to the whole backlog, and not only to its tag.
  std::uint8_t follows;    ///< It comes straight after the previous offer. If 0, it is the oldest.
};
static_assert(sizeof(Offer) == 10);

/// The most offers that one query asks for. A scan's queries stop once they add up to as many.
inline constexpr std::uint32_t most_offers_asked = 256;

struct Control {
  Le64 amount;
  Le32 id;
};
static_assert(sizeof(Control) == 12);

/// A message costs the credit of its eager payload and this much more, for its bookkeeping.
inline constexpr std::size_t envelope_cost = 256;
/// Each sender's credit in each context. With one message's overdraft it stays under 256 KiB.
inline constexpr std::size_t initial_credit = std::size_t{240} << 10;
/// The most that a sender can have spent and not got back.
inline constexpr std::size_t most_spent_credit = initial_credit + envelope_cost + eager_limit;

}  // namespace oriel::match
