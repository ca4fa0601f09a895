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
struct InboundMessage;
struct SourceState;

/// A number that travels beside a message and takes no part in matching. In one context, either all
/// messages have one or none has. It is neither `no_label` nor `any_tag`, and is free if it is one
/// more than the last.
using Label = std::uint64_t;
inline constexpr Label no_label = 0;

/// Orders one sender's messages at their receiver, although scans take some out of turn.
struct Position {
  std::uint64_t backlog = 0;  ///< How many times the sender's backlog has ended before.
  std::uint64_t serial = 0;   ///< See `Send::serial`.

  // NOLINTNEXTLINE(modernize-use-nullptr): it takes the 0 that orderings compare with for a pointer
  auto operator<=>(const Position&) const = default;
};

/// A send, receive or claim. Its owner is a `Matcher`.
struct Request : base::Completion {
  /// Whether `completion` is one.
  static bool is_one(const Completion& completion) noexcept {
    return completion.kind <= Kind::claim;
  }
  [[nodiscard]] Matcher& matcher() const noexcept;
};

/// Where a message gathers before it is spread over memory that is not contiguous.
struct Staging {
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

struct Send : Request {
  bool synchronous = false;
  bool known_to_receiver = false;
  bool is_user_send = false;   ///< Not one that a collective or recovery makes, and sees through.
  bool is_lost = false;        ///< Whether it failed because its connection had ended.
  bool has_timed_out = false;  ///< If so, the program knows that it may not arrive.
  bool is_indexed = false;     ///< Whether it is in its backlog's table of tags.
  std::uint32_t id = 0;        ///< Given when the receiver first hears of it.
  Label label = no_label;
  std::uint64_t serial = 0;      ///< Counts the sends that have joined its backlog.
  std::uint64_t offered_in = 0;  ///< The number of the last scan that offered it.
  transport::Stream stream;
  base::ListHook hook;  ///< In the backlog, or among the streams.
  TagHook<Send> by_tag;
};

/// A message that could not go straight into a posted receive's buffer.
struct InboundMessage {
  /// What of `place` must go along when the message moves.
  [[nodiscard]] Bytes filled() const noexcept {
    return is_expected ? place : place.first(std::min(received, place.size()));
  }

  Status status;
  Label label = no_label;
  SourceState* peer = nullptr;
  std::uint64_t number = 0;  ///< In the order of arrival.
  Position position;  ///< Its own if it was offered, and else `SourceState::front` when it came.
  std::uint32_t incarnation = 0;
  std::uint32_t id = 0;
  bool awaits_match = false;  ///< Its payload has not been asked for.
  bool discarded = false;
  bool is_borrowing = false;  ///< Whether its connection is reading a loan into `place`.
  bool is_expected = false;   ///< Whether `place` may hold more than has been `received`.
  bool shelved = false;       ///< Whether `fragment` holds copies, and is not a frame.
  Errc error = success;
  Receive* receive = nullptr;  ///< Whose buffer `place` is in.

  MutableBytes place;  ///< Where the payload goes. What does not fit is dropped.
  std::size_t expected = 0;
  std::size_t received = 0;
  std::size_t cost = 0;  ///< Charged to the cap on unexpected memory.
  pools::FragmentPtr fragment;
  base::HeapBytes heap;

  TagHook<InboundMessage> by_source_and_tag;
  TagHook<InboundMessage> by_tag;
  base::ListHook by_source;
  base::ListHook by_age;
  base::ListHook pinning;  ///< Among those that may be moved out of their fragments.
};

}  // namespace oriel::match
