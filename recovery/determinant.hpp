// Determinants: the records from which a replay repeats the outcomes of a rank's calls. The manual
// and the error messages call them events.
#pragma once

#include <cstdint>
#include <oriel/types.hpp>

#include "recovery/files.hpp"

namespace oriel::recovery {

/// The values are part of the stored format. "Result" is the status stored with the call.
enum class Call : std::uint32_t {
  receive = 1,     ///< Was posted. Receives and asynchronous collectives count from 1.
  probe = 2,       ///< Found the message that the result describes.
  test = 3,        ///< Found the request with id `subject` done.
  test_any = 4,    ///< Of `subject` requests, chose the one at the result's `bytes`.
  test_all = 5,    ///< Found `subject` requests done.
  completion = 6,  ///< A queue gave the request whose id is the result's `bytes`.
  cancel = 7,      ///< Cancelled the request whose id is the result's `bytes`.
  restore = 8,
  misses = 9,    ///< `subject` calls in a row found nothing, or failed to cancel.
  match = 10,    ///< Receive `subject` matched a message from `source`. Outside the call order.
  threads = 11,  ///< Several threads call the node. Also outside the call order.
  collective_step = 12,  ///< An asynchronous collective of group `context` took a step.
  /// The wait for send `subject` took over the collectives' steps. Outside the call order.
  takeover = 13,
};

/// A call and its arguments. A replay that makes a different call has diverged.
struct CallSignature {
  Call call{};
  std::uint64_t subject = 0;  ///< For a receive or a probe, the tag.
  std::uint32_t context = 0;
  Rank source = 0;

  bool operator==(const CallSignature&) const = default;
};

/// A call and its result, as stored and as sent to an event logger.
struct Determinant {
  Determinant() = default;
  explicit Determinant(const CallSignature& signature, const Status& result = {0, 0, 0})
      : subject(signature.subject),
        call(static_cast<std::uint32_t>(signature.call)),
        context(signature.context),
        source(static_cast<std::uint32_t>(signature.source)),
        result_source(static_cast<std::uint32_t>(result.source)),
        result_tag(result.tag),
        result_bytes(result.bytes) {}

  [[nodiscard]] CallSignature signature() const noexcept {
    return {static_cast<Call>(call.value()), subject, context, static_cast<Rank>(source.value())};
  }
  [[nodiscard]] Status result() const noexcept {
    return {static_cast<Rank>(result_source.value()), result_tag, result_bytes};
  }

  Le64 subject{};
  Le32 call{};
  // The rest is a log record's body, less the zeros at its end.
  Le32 context{};
  Le32 source{};
  Le32 result_source{};
  Le64 result_tag{};
  Le64 result_bytes{};
};
static_assert(sizeof(Determinant) == 40);

struct NumberedDeterminant {
  Le64 number;
  Determinant determinant;
};

}  // namespace oriel::recovery
