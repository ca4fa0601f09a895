// Control messages among a group's ranks, received by a wildcard that is always posted.
#pragma once

#include "match/matcher.hpp"
#include "pools/object_pool.hpp"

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

  /// Never waits, and reports no failure.
  void send(Rank rank, const Notice& notice) {
    // Taken even if it is not needed, so that the first notice warms the pool whatever the timing.
    QueuedNotice& queued = queued_.acquire();
    queued.notice = notice;
    const Bytes bytes = std::as_bytes(std::span(&queued.notice, 1));
    if (matcher_.send_now(rank, NoticeTag, bytes)) return queued_.release(queued);
    queued.channel = this;
    queued.send = &matcher_.send(rank, NoticeTag, bytes, false);
    if (queued.send->done) return queued.on_done();
    queued.send->watcher = &queued;
  }

 private:
  /// A notice often waits behind a collective's data. It does so in a pool, so that a warm
  /// collective allocates nothing.
  struct QueuedNotice final : base::Completion::Watcher {
    void on_done() noexcept override {
      send->release();
      channel->queued_.release(*this);
    }

    NoticeChannel* channel = nullptr;
    base::Completion* send = nullptr;
    Notice notice{};
  };

  void on_done() noexcept override { matcher_.schedule(); }

  match::Matcher& matcher_;
  base::Completion* receive_ = nullptr;
  Notice received_{};
  pools::ObjectPool<QueuedNotice> queued_;
};

}  // namespace oriel::collective
