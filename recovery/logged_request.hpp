// A receive or a synchronous send as the program sees it. It outlasts any number of meetings.
#pragma once

#include "base/completion.hpp"
#include "match/request.hpp"
#include "recovery/context.hpp"
#include "recovery/number_set.hpp"

namespace oriel::recovery {

class LoggedGroup;
class ReceiveTracker;

struct LoggedRequest final : base::Completion, base::Completion::Watcher {
  /// Where a message goes once it has gathered in `heap`.
  struct Target {
    MutableBytes memory;
    std::shared_ptr<const datatype::Typemap> typemap;  ///< Null if it is contiguous.
  };

  void finish(Errc outcome) noexcept {
    hook.unlink();
    Completion::finish(outcome);
  }
  /// How many bytes the program's buffer takes.
  [[nodiscard]] std::size_t room() const noexcept {
    if (!target) return landing.size();
    return target->typemap ? target->typemap->size() : target->memory.size();
  }
  /// Moves the message from `heap` to `target`, and gives the outcome.
  [[nodiscard]] Errc unload() const noexcept {
    const Bytes bytes = landing.first(std::min(room(), status.bytes));
    target->typemap ? target->typemap->scatter(target->memory.data(), 0, bytes)
                    : copy_bytes(target->memory.data(), bytes);
    return status.bytes > room() ? Errc::truncated : success;
  }

  // From `inner`.
  void on_matched() noexcept override;
  void on_done() noexcept override;

  std::uint64_t id = 0;  ///< The same in every life.
  LoggedGroup* circle = nullptr;
  Rank peer = any_source;  ///< In the job. A wildcard becomes the source that it has matched.
  base::ListHook hook;     ///< Among the unfinished.

  Number number = 0;  ///< A send's.

  // A receive's.
  ReceiveTracker* receives = nullptr;
  Context context = 0;
  MutableBytes landing;
  match::Receive* inner = nullptr;  ///< Null while it waits for the next meeting.
  bool is_matched = false;
  bool is_recorded = false;  ///< Its match.
  bool is_withheld = false;  ///< An earlier life withdrew it, so it must match nothing.
  base::HeapBytes heap;
  std::optional<Target> target;
};

}  // namespace oriel::recovery
