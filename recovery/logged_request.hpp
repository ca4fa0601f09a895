// A receive or a synchronous send as the program sees it. It survives the restarts of other ranks,
// unlike the matcher's own requests.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>

#include "base/completion.hpp"
#include "collective/collective_runner.hpp"
#include "match/request.hpp"
#include "recovery/context.hpp"
#include "recovery/number_set.hpp"

namespace oriel::recovery {

class LoggedGroup;
class ReceiveTracker;

struct LoggedRequest final : base::Completion, base::Completion::Watcher {
  /// The program's memory, for a message that is first received into `staging`.
  struct Destination {
    MutableBytes memory;
    std::shared_ptr<const datatype::Typemap> typemap;  ///< Null if it is contiguous.
  };

  void finish(Errc outcome) noexcept {
    hook.unlink();
    Completion::finish(outcome);
  }
  /// Whether it is still without effect.
  [[nodiscard]] bool can_cancel() const noexcept { return !done && !is_matched; }
  /// How many bytes the program's buffer takes.
  [[nodiscard]] std::size_t capacity() const noexcept {
    if (!destination) return buffer.size();
    return destination->typemap ? destination->typemap->size() : destination->memory.size();
  }
  /// Copies the message from `staging` to `destination`, and gives the outcome.
  [[nodiscard]] Errc unpack() const noexcept {
    const Bytes bytes = buffer.first(std::min(capacity(), status.bytes));
    destination->typemap ? destination->typemap->scatter(destination->memory.data(), 0, bytes)
                         : copy_bytes(destination->memory.data(), bytes);
    return status.bytes > capacity() ? Errc::truncated : success;
  }

  // Callbacks from `inner`.
  void on_matched() noexcept override;
  void on_done() noexcept override;

  std::uint64_t id = 0;  ///< The same in every incarnation.
  LoggedGroup* group = nullptr;
  Rank peer =
      any_source;       ///< A rank of the job. A wildcard becomes the source that it has matched.
  base::ListHook hook;  ///< In a list of unfinished requests.

  Number number = 0;  ///< A send's sequence number.

  // The rest is for receives.
  ReceiveTracker* tracker = nullptr;
  Context context = 0;
  MutableBytes buffer;
  match::Receive* inner = nullptr;  ///< The matcher's receive. Null while it awaits a rejoin.
  bool is_matched = false;
  bool is_recorded = false;    ///< Whether its match has a determinant.
  bool was_cancelled = false;  ///< An earlier incarnation cancelled it, so it must match nothing.
  base::HeapBytes staging;
  std::optional<Destination> destination;
};

/// The id of a logged request or a collective. 0 for a send that was complete at once.
inline std::uint64_t id_of(base::Completion* request) noexcept {
  if (const auto* operation = collective::Operation::from(request)) return operation->id;
  return request != nullptr ? static_cast<LoggedRequest*>(request)->id : 0;
}

}  // namespace oriel::recovery
