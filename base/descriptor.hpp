// Owns a file descriptor.
#pragma once

#include <unistd.h>

#include <utility>

namespace oriel::base {

class Descriptor {
 public:
  explicit Descriptor(int number = -1) noexcept : number_(number) {}
  Descriptor(Descriptor&& other) noexcept
      : number_(std::exchange(other.number_, -1)), close_(other.close_) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    std::swap(close_, other.close_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close_(number_);
  }

  [[nodiscard]] int get() const noexcept { return number_; }
  explicit operator bool() const noexcept { return number_ >= 0; }
  /// Gives the descriptor up without closing it.
  [[nodiscard]] int release() noexcept { return std::exchange(number_, -1); }
  /// Makes the destructor call `close` instead of the system call.
  void close_with(int (*close)(int)) noexcept { close_ = close; }

 private:
  int number_;
  int (*close_)(int) = ::close;
};

}  // namespace oriel::base
