// A coroutine that a simulation resumes once what it waits for has come true.
#pragma once

#include <coroutine>
#include <functional>
#include <utility>

namespace oriel::simulation {

class Actor {
 public:
  // NOLINTBEGIN(readability-identifier-naming,readability-convert-member-functions-to-static)
  struct promise_type {
    Actor get_return_object() { return Actor(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() noexcept { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() noexcept {}
    [[noreturn]] void unhandled_exception() { throw; }
    /// `co_yield` takes the condition to wait for.
    std::suspend_always yield_value(std::function<bool()> condition) {
      is_ready = std::move(condition);
      return {};
    }

    std::function<bool()> is_ready = [] { return true; };
  };
  // NOLINTEND(readability-identifier-naming,readability-convert-member-functions-to-static)

  Actor(Actor&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Actor& operator=(Actor&&) = delete;
  ~Actor() {
    if (handle_) handle_.destroy();
  }

  /// Returns whether it has more to do.
  bool advance() {
    while (!handle_.done() && handle_.promise().is_ready()) handle_.resume();
    return !handle_.done();
  }

 private:
  using Handle = std::coroutine_handle<promise_type>;

  explicit Actor(Handle handle) : handle_(handle) {}

  Handle handle_;
};

}  // namespace oriel::simulation
