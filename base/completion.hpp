// The state of one asynchronous operation, as seen by whoever waits for it.
#pragma once

#include <atomic>
#include <cstdint>
#include <oriel/types.hpp>
#include <utility>

#include "base/basics.hpp"

namespace oriel::base {

/// What a public `Request` points to. The layer that starts an operation derives its own state from
/// this, and calls `finish` once. The caller holds it until it calls `release` or `give_up`, or
/// until `cancel` succeeds. All calls need the engine.
struct Completion {
  /// Also says which derived type it is, so that a fast path needs no virtual call. Its width
  /// leaves no padding before `error`, so that `start` sets four fields in one store.
  enum class Kind : std::uint16_t {
    send,
    receive,
    staged_receive,  ///< Into a packed buffer, which is then scattered over the caller's memory.
    claim,           ///< A matched probe: a receive with no buffer yet, done once it has matched.
    logged_send,
    logged_receive,
    collective,
    window,  ///< A one-sided operation on the rank in `status.source`.
  };

  /// The layer that runs the operation and provides its memory. See the calls of the same names.
  struct Owner {
    virtual void release(Completion& completion) noexcept = 0;
    virtual void give_up(Completion& completion) = 0;
    virtual bool cancel(Completion& /*completion*/) noexcept { return false; }

   protected:
    ~Owner() = default;
  };

  /// A callback. It runs inside the transport's poll, so it may only release the operation.
  struct Watcher {
    virtual void on_done() noexcept = 0;
    /// A receive has matched, and has its message's status. One that is done at once may skip this.
    virtual void on_matched() noexcept {}

   protected:
    ~Watcher() = default;
  };

  [[nodiscard]] bool is_send() const noexcept {
    return kind == Kind::send || kind == Kind::logged_send;
  }
  [[nodiscard]] bool is_receive() const noexcept {
    return kind == Kind::receive || kind == Kind::staged_receive || kind == Kind::logged_receive;
  }

  /// For the owner: makes a pooled object stand for a new operation. It sets `status` itself.
  void start(Kind new_kind, Owner& new_owner) noexcept {
    kind = new_kind;
    done = detached = false;
    error = success;
    owner = &new_owner;
  }
  /// For the owner. The operation may have been released by the time this returns.
  void finish(Errc outcome) noexcept {
    done = true;
    error = outcome;
    if (outcome != success) [[unlikely]]
      failures.fetch_add(1, std::memory_order_relaxed);
    if (detached || watcher != nullptr) [[unlikely]]
      notify();
  }

  /// It is done, and its outcome has been read.
  void release() noexcept { owner->release(*this); }
  /// Releases it in any state, with its outcome unread. Its buffer is not touched again.
  void give_up() { owner->give_up(*this); }
  /// Releases it, if it has had no effect yet.
  bool cancel() noexcept { return owner->cancel(*this); }

  /// How many operations have failed in this process. A wait for many operations looks through them
  /// for a failure only when this has changed.
  static inline std::atomic<std::uint64_t> failures{0};

  Kind kind{};
  bool done = false;
  bool detached = false;  ///< Nobody waits for it, so `finish` gives it up.
  Errc error = success;
  Owner* owner = nullptr;
  /// A send's destination, tag and size. A receive's pattern, and then its message's.
  Status status;
  Watcher* watcher = nullptr;  ///< Called once, and then forgotten.

 private:
  [[gnu::noinline]] void notify() noexcept {
    detached ? give_up() : std::exchange(watcher, nullptr)->on_done();
  }
};

}  // namespace oriel::base
