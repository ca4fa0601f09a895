// A standing receive for the notices that a group's ranks send each other beside its collectives.
#pragma once

#include "match/matcher.hpp"

namespace oriel::collective {

/// The tags in a group's context for collectives. Windows have 1 and 2 for their signals.
inline constexpr Tag revocation_tag = 3;
inline constexpr Tag history_tag = 4;
/// From here up, a collective's own messages. See `CallHistory::tag`.
inline constexpr Tag first_call_tag = Tag{1} << 62;

/// A notice's arrival stirs the context, so that `GroupTable::run_scheduled` hands it on with no
/// call from the program.
template <class Notice, Tag NoticeTag>
class NoticeChannel final : base::Completion::Watcher {
 public:
  explicit NoticeChannel(match::Matcher& matcher) noexcept : matcher_(matcher) {}

  [[nodiscard]] bool is_listening() const noexcept { return receive_ != nullptr; }

  /// Starts to listen if need be, and calls `hear(source, notice)` for each that has come.
  template <class Hear>
  void listen(Hear hear) {
    while (receive_ == nullptr || receive_->done) {
      if (receive_ != nullptr && receive_->error == success &&
          receive_->status.bytes == sizeof heard_) {
        hear(receive_->status.source, heard_);
      }
      stop();
      receive_ =
          &matcher_.receive(any_source, NoticeTag, std::as_writable_bytes(std::span(&heard_, 1)));
    }
    receive_->watcher = this;
  }

  void stop() noexcept {
    if (receive_ == nullptr) return;
    receive_->watcher = nullptr;
    matcher_.give_up(*std::exchange(receive_, nullptr));
  }

  /// Never waits.
  void tell(Rank rank, const Notice& notice) {
    matcher_.send_detached(rank, NoticeTag, std::as_bytes(std::span(&notice, 1)));
  }

 private:
  void on_done() noexcept override { matcher_.schedule(); }

  match::Matcher& matcher_;
  base::Completion* receive_ = nullptr;
  Notice heard_{};
};

}  // namespace oriel::collective
