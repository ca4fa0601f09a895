// What the API tests share: fixtures for a job, payloads, and checks on errors.
//
// Every rank runs the same tests in the same order. Most are written as a ring, in which each rank
// acts on the next, so that they also hold for a job of one.
#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <oriel/oriel.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define ORIEL_TEST_SANITIZED 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define ORIEL_TEST_SANITIZED 1
#endif
#endif
#ifndef ORIEL_TEST_SANITIZED
#define ORIEL_TEST_SANITIZED 0
#endif

/// Expects the statements to throw an `Error` of this cause, whose message contains `words`.
#define EXPECT_ERROR_NAMING(cause, words, ...) \
  EXPECT_TRUE(::oriel::test::fails_with(::oriel::Errc::cause, words, [&] { (void)__VA_ARGS__; }))
#define EXPECT_ERROR(cause, ...) EXPECT_ERROR_NAMING(cause, "", __VA_ARGS__)

#define REQUIRE_RANKS(count) \
  if (ranks < (count)) GTEST_SKIP() << "needs " << (count) << " ranks"

#define FOR_FLAVOURS(Suite, ...)                                    \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::Values(__VA_ARGS__), \
                           ::testing::PrintToStringParamName())
#define FOR_BOTH_FLAVOURS(Suite) FOR_FLAVOURS(Suite, Flavour::allocate, Flavour::create)
#define FOR_EVERY_FLAVOUR(Suite) \
  FOR_FLAVOURS(Suite, Flavour::allocate, Flavour::create, Flavour::dynamic, Flavour::shared)

namespace oriel::test {

using Bytes = std::vector<std::uint8_t>;
using Word = std::uint64_t;

inline constexpr std::size_t kibibyte = 1024;
inline constexpr std::size_t mebibyte = 1024 * kibibyte;
/// Several frames past the eager limit, and a multiple of nothing.
inline constexpr std::size_t rendezvous_size = 5 * eager_limit + 3;
/// Past the 2 MiB from which an `shm` peer reads the buffer directly, bypassing the ring.
inline constexpr std::size_t zero_copy_size = 2'100'000;
/// For waits that cannot succeed, so its length decides no result.
inline constexpr std::chrono::milliseconds briefly{10};
inline const std::error_code no_error;

/// Bytes that depend on their position and on the seed, so misplaced and stale ones show.
Bytes pattern(std::size_t size, Word seed);
void fill(std::span<std::uint8_t> bytes, Word seed);
/// Overwrites a buffer that Oriel should have let go of.
void scribble(std::span<std::uint8_t> bytes);
/// Mixes the bits of two numbers.
Word scramble(Word seed, Word position);
/// Sizes on both sides of where a frame fills (at MTUs of 1,000 and 1,500) or a protocol changes.
std::vector<std::size_t> boundary_sizes();

::testing::AssertionResult same(std::span<const std::uint8_t> actual,
                                std::span<const std::uint8_t> expected);
::testing::AssertionResult is_scribbled(std::span<const std::uint8_t> bytes);
::testing::AssertionResult describes(const Status& status, Rank source, Tag tag, std::size_t bytes);
::testing::AssertionResult fails_with(Errc cause, std::string_view words,
                                      const std::function<void()>& action);

/// Repeats a `try_` call until it gives something other than `would_block`.
std::error_code retry(const std::function<std::error_code()>& attempt);
/// Runs `action` on several threads at once, passing each its number.
void in_threads(int count, const std::function<void(int)>& action);

void send_word(Group& group, Rank destination, Tag tag, Word word);
Word receive_word(Group& group, Rank source, Tag tag);
/// An empty message on a tag of its own, by which one rank lets another go on.
void notify(Group& group, Rank destination);
void wait_for(Group& group, Rank source);
/// Uses messages, a collective and a window, with every rank.
void exercise(Group& world);

/// Spins without calling Oriel until another rank has written `value`.
void spin_until(const Word& word, Word value);

/// The rank that the launcher gave this process, or 0.
Rank launched_rank();
int environment_number(const char* name, int otherwise);
bool has_no_standby();
/// Whether the command succeeds.
bool shell(const std::string& command);
void wait_until_stopped(pid_t process);
/// A figure from a file laid out like `/proc/meminfo`.
std::size_t proc_figure(const char* path, std::string_view label);
std::size_t resident_bytes();

/// Lets the ranks of `group` meet for another node, however long one of them takes to come.
inline Gather through(Group& group) {
  return [&group](std::span<const std::byte> mine, std::span<std::byte> all) {
    group.allgather(mine, all);
  };
}

/// Thrown by a test to unwind through Oriel's destructors.
struct Unwind {};
/// Runs `action`, which ends by throwing `Unwind`.
void unwind_from(const std::function<void()>& action);

/// Zero-filled pages that take memory only once written. A use after destruction crashes.
class Mapping {
 public:
  explicit Mapping(std::size_t size);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  [[nodiscard]] std::span<std::uint8_t> bytes() const { return bytes_; }
  /// Puts new zero pages at the same address.
  void remap();

 private:
  std::span<std::uint8_t> bytes_;
};

/// The node that all `Job` tests of a process share, made on first use.
Node& shared_node();

/// A test that starts with all ranks in step, and must leave no message behind.
class Job : public ::testing::Test {
 protected:
  void TearDown() override;

  Node& node = shared_node();
  Group& world = node.world();
  const Rank me = world.rank();
  const int ranks = world.size();
  const Rank next = (me + 1) % ranks;
  const Rank previous = (me + ranks - 1) % ranks;
};

enum class Flavour { allocate, create, dynamic, shared };
void PrintTo(Flavour flavour, std::ostream* out);

/// A window whose `local` is this rank's elements in every flavour, the dynamic one included.
template <class T>
class AnyWindow : public Window<T> {
 public:
  explicit AnyWindow(Window<T> window, std::span<T> attached = {})
      : Window<T>(std::move(window)), attached_(attached) {}

  [[nodiscard]] std::span<T> local() const {
    return attached_.empty() ? Window<T>::local() : attached_;
  }

 private:
  std::span<T> attached_;
};

/// A test that runs once for each flavour of window. The shared one needs all ranks on one host.
class WindowJob : public Job, public ::testing::WithParamInterface<Flavour> {
 protected:
  /// A zero-filled window of the flavour under test.
  template <class T = Word>
  AnyWindow<T> make_window(std::size_t count, const WindowOptions& options = {}) {
    using Made = Window<T>;
    if (GetParam() == Flavour::allocate) return AnyWindow(Made::allocate(world, count, options));
    if (GetParam() == Flavour::shared) {
      return AnyWindow(Made::allocate_shared(world, count, options));
    }
    const std::span memory(static_cast<T*>(find_memory(count, sizeof(T))), count);
    if (GetParam() == Flavour::create) return AnyWindow(Made::create(world, memory, options));
    AnyWindow window(Made::create_dynamic(world, options), memory);
    if (count != 0) window.attach(0, memory);
    world.barrier();
    return window;
  }

 private:
  void* find_memory(std::size_t count, std::size_t size);

  std::list<Mapping> memory_;
};

}  // namespace oriel::test
