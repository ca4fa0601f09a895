// What a rank records of its receiving calls, so that a replay gets the same answers.
#pragma once

#include <cstdint>
#include <oriel/types.hpp>

#include "recovery/files.hpp"

namespace oriel::recovery {

/// The numbers are stored.
enum class Call : std::uint32_t {
  receive = 1,     ///< Was posted. Receives are numbered from 1 in this order.
  probe = 2,       ///< Saw the answer's message.
  test = 3,        ///< Found the operation `subject` done.
  test_any = 4,    ///< Of `subject` requests, chose the one at the answer's `bytes`.
  test_all = 5,    ///< Found `subject` requests done.
  completion = 6,  ///< A queue gave the operation in the answer's `bytes`.
  cancel = 7,      ///< Withdrew the operation in the answer's `bytes`.
  restore = 8,
  misses = 9,    ///< This many calls in a row, in `subject`, found nothing or lost.
  match = 10,    ///< Receive `subject` has a message from `source`. Not in any call's turn.
  threads = 11,  ///< Several threads call the node. Not in any call's turn either.
};

struct CallSignature {
  Call call{};
  std::uint64_t subject = 0;  ///< For a receive or a probe, the tag.
  std::uint32_t context = 0;
  Rank source = 0;

  bool operator==(const CallSignature&) const = default;
};

/// As it is stored, and as it travels to a logger.
struct Determinant {
  Determinant() = default;
  explicit Determinant(const CallSignature& question, const Status& answer = {0, 0, 0})
      : subject(question.subject),
        call(static_cast<std::uint32_t>(question.call)),
        context(question.context),
        source(static_cast<std::uint32_t>(question.source)),
        found_source(static_cast<std::uint32_t>(answer.source)),
        found_tag(answer.tag),
        found_bytes(answer.bytes) {}

  [[nodiscard]] CallSignature question() const noexcept {
    return {static_cast<Call>(call.value()), subject, context, static_cast<Rank>(source.value())};
  }
  [[nodiscard]] Status answer() const noexcept {
    return {static_cast<Rank>(found_source.value()), found_tag, found_bytes};
  }

  Le64 subject{};
  Le32 call{};
  // The rest is a log record's body, less the zeros at its end.
  Le32 context{};
  Le32 source{};
  Le32 found_source{};
  Le64 found_tag{};
  Le64 found_bytes{};
};
static_assert(sizeof(Determinant) == 40);

struct NumberedDeterminant {
  Le64 number;
  Determinant event;
};

}  // namespace oriel::recovery
