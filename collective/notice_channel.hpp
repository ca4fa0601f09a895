// Control messages among a group's ranks, received by a wildcard that is always posted.
#pragma once

#include "match/matcher.hpp"

namespace oriel::collective {

/// Reserved tags in a group's context for collectives. A window's post and complete have 1 and 2.
inline constexpr Tag revocation_tag = 3;
inline constexpr Tag history_tag = 4;
/// From here up, a collective's own messages. See `CallHistory::tag`.
inline constexpr Tag first_call_tag = Tag{1} << 62;

/// A notice's arrival schedules the context, so that `GroupTable::run_scheduled` handles it with no
/// call from the program.
template <class Notice, Tag NoticeTag>
class NoticeChannel final : base::Completion::Watcher {
 public:
  explicit NoticeChannel(match::Matcher& matcher) noexcept : matcher_(matcher) {}

  [[nodiscard]] bool is_listening() const noexcept { return receive_ != nullptr; }

  /// Posts the receive if need be, and calls `handle(source, notice)` for each notice that has
  /// come.
  template <class Handle>
  void listen(Handle handle) {
    while (receive_ == nullptr || receive_->done) {
      if (receive_ != nullptr && receive_->error == success &&
          receive_->status.bytes == sizeof received_) {
        handle(receive_->status.source, received_);
      }
      stop();
      receive_ = &matcher_.receive(any_source, NoticeTag,
                                   std::as_writable_bytes(std::span(&received_, 1)));
    }
    receive_->watcher = this;
  }

  void stop() noexcept {
    if (receive_ == nullptr) return;
    receive_->watcher = nullptr;
    matcher_.give_up(*std::exchange(receive_, nullptr));
  }

  /// Never waits.
  void send(Rank rank, const Notice& notice) {
    matcher_.send_detached(rank, NoticeTag, std::as_bytes(std::span(&notice, 1)));
  }

 private:
  void on_done() noexcept override { matcher_.schedule(); }

  match::Matcher& matcher_;
  base::Completion* receive_ = nullptr;
  Notice received_{};
};

}  // namespace oriel::collective
