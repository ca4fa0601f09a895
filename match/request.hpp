// The pooled state of sends, receives, and messages that have arrived.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <oriel/types.hpp>

#include "base/completion.hpp"
#include "base/list.hpp"
#include "base/private_copy.hpp"
#include "datatype/typemap.hpp"
#include "match/tag_table.hpp"
#include "pools/fragment.hpp"
#include "transport/stream.hpp"

namespace oriel::match {

class Matcher;
class Members;
struct InboundMessage;
struct SourceState;

/// Immediate data: a number that travels with a message and takes no part in matching. In one
/// context, either all messages have one or none has. It is neither `no_label` nor `any_tag`, and
/// takes no room on the wire if it is one more than the last.
using Label = std::uint64_t;
inline constexpr Label no_label = 0;

/// A message's place in its sender's order, from which a scan may have taken it early.
struct Position {
  std::uint64_t backlog = 0;  ///< How many times the sender's backlog had emptied before.
  std::uint64_t serial = 0;   ///< See `Send::serial`.

  // NOLINTNEXTLINE(modernize-use-nullptr): it takes the 0 that orderings compare with for a pointer
  auto operator<=>(const Position&) const = default;
};

/// A send, receive or claim. Its owner is a `Matcher`.
struct Request : base::Completion {
  /// Whether `completion` is a `Request`, and not a logged or a window's one.
  static bool is_instance(const Completion& completion) noexcept {
    return completion.kind <= Kind::claim;
  }
  [[nodiscard]] Matcher& matcher() const noexcept;
};

/// A bounce buffer for a receive into memory that is not contiguous.
struct Staging {
  void scatter(Bytes payload) const noexcept { typemap->scatter(memory, 0, payload); }

  base::HeapBytes packed;
  std::size_t size = 0;
  std::shared_ptr<const datatype::Typemap> typemap;
  std::byte* memory = nullptr;
};

struct Receive : Request {
  void stage(std::unique_ptr<Staging> room) noexcept {
    kind = Kind::staged_receive;
    staging = std::move(room);
    buffer = {staging->packed.get(), staging->size};
  }

  MutableBytes buffer;
  Label label = no_label;
  std::uint64_t posting = 0;          ///< Orders receives across the per-peer and wildcard queues.
  InboundMessage* message = nullptr;  ///< Its message, while that is claimed or still arriving.
  TagHook<Receive> hook;
  std::unique_ptr<Staging> staging;
};

/// The owner of a send or a receive, whether it is plain or logged.
class MessageOwner : public base::Completion::Owner {
 public:
  using Completion = base::Completion;

  /// `request` is not a window's.
  static MessageOwner& of(const Completion& request) noexcept {
    return static_cast<MessageOwner&>(*request.owner);
  }

  /// The group whose ranks are in the request's status.
  [[nodiscard]] virtual const Members& group_of(const Completion& request) const noexcept = 0;
  /// How many bytes the program's buffer takes.
  [[nodiscard]] virtual std::size_t capacity_of(const Completion& receive) const noexcept = 0;
  /// The receive that does its matching, or null if it has none just now.
  [[nodiscard]] virtual const Receive* posted_for(const Completion& receive) const noexcept = 0;
  /// Finishes an unmatched receive with `peer_lost`. `gone` is the rank that a wildcard has lost.
  virtual void fail_unmatched(Completion& receive, Rank gone) = 0;

 protected:
  ~MessageOwner() = default;
};

struct Send : Request {
  bool synchronous = false;
  bool known_to_receiver = false;
  bool is_user_send = false;   ///< The program's own, and not a collective's or recovery's.
  bool is_lost = false;        ///< Whether it failed because its connection had ended.
  bool has_timed_out = false;  ///< If so, the program knows that it may not arrive.
  bool is_indexed = false;     ///< Whether it is in its backlog's table of tags.
  std::uint32_t id = 0;        ///< Given with its `request_to_send` or its first offer.
  Label label = no_label;
  std::uint64_t serial = 0;      ///< Counts the sends that have joined its backlog.
  std::uint64_t offered_in = 0;  ///< The number of the last scan that offered it.
  transport::Stream stream;
  base::ListHook hook;  ///< In the backlog, or among the streams.
  TagHook<Send> by_tag;
};

/// A message that could not be copied straight into a posted receive's buffer: it is unexpected, is
/// longer than a frame, or goes by rendezvous.
struct InboundMessage {
  /// The part of `buffer` to copy if the message moves to another.
  [[nodiscard]] Bytes filled() const noexcept {
    return is_buffer_posted ? buffer : buffer.first(std::min(received, buffer.size()));
  }

  Status status;
  Label label = no_label;
  SourceState* peer = nullptr;
  std::uint64_t number = 0;  ///< In the order of arrival.
  Position position;  ///< Its own if it was offered, and else `SourceState::front` when it came.
  std::uint32_t incarnation = 0;  ///< Of its sender. See `SourceState`.
  std::uint32_t id = 0;
  bool needs_clear_to_send = false;  ///< A rendezvous whose payload has not been asked for.
  bool takes_early_data = false;     ///< A rendezvous that found room for all of it on arrival.
  bool discarded = false;            ///< Its receive was given up, and the rest of it is dropped.
  bool is_fetching = false;          ///< A zero-copy read into `buffer` is under way.
  bool is_buffer_posted = false;     ///< A dataplane may fill `buffer` ahead of `received`.
  bool is_copy = false;              ///< `fragment` holds copies, and is not a received frame.
  Errc error = success;
  Receive* receive = nullptr;  ///< The receive that `buffer` belongs to, if any.

  MutableBytes buffer;       ///< Where the payload goes. What does not fit is dropped.
  std::size_t expected = 0;  ///< The bytes that the sender will send.
  std::size_t received = 0;
  std::size_t cost = 0;  ///< Charged to the cap on unexpected memory.
  pools::FragmentPtr fragment;
  base::HeapBytes heap;

  TagHook<InboundMessage> by_source_and_tag;
  TagHook<InboundMessage> by_tag;
  base::ListHook by_source;
  base::ListHook by_age;
  base::ListHook fragment_hook;  ///< While it may be moved from its fragment to the heap.
};

}  // namespace oriel::match
