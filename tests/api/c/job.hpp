// What the tests of the C API share. As in tests/api, each rank acts on the next in a ring.
#pragma once

#include <oriel/oriel.h>

#include <initializer_list>
#include <memory>
#include <vector>

#include "../harness.hpp"

/// Expects a call to return this code, and `oriel_last_error` to contain `words`.
#define EXPECT_CODE_NAMING(code, words, ...) \
  EXPECT_TRUE(::oriel::test::returned(code, words, __VA_ARGS__))
#define EXPECT_CODE(code, ...) EXPECT_CODE_NAMING(code, "", __VA_ARGS__)
#define EXPECT_OK(...) EXPECT_CODE(ORIEL_OK, __VA_ARGS__)

#define FOR_EVERY_KIND(Suite)                                                                  \
  INSTANTIATE_TEST_SUITE_P(                                                                    \
      , Suite, ::testing::Values(Kind::allocated, Kind::shared, Kind::created, Kind::dynamic), \
      ::testing::PrintToStringParamName())

namespace oriel::test {

using Words = std::vector<Word>;

inline constexpr std::int64_t forever = ORIEL_FOREVER;
inline constexpr std::int64_t a_moment = std::chrono::nanoseconds(briefly).count();

::testing::AssertionResult returned(int expected, std::string_view words, int actual);
::testing::AssertionResult describes(const oriel_status& status, int source, Tag tag,
                                     std::size_t bytes);

template <class T>
oriel_source from(const T& value) {
  return oriel_from(&value, sizeof value);
}
template <class T>
oriel_source from(const std::vector<T>& values, const oriel_layout* layout = nullptr) {
  return {values.data(), values.size() * sizeof(T), layout};
}
template <class T>
oriel_sink into(T& value) {
  return oriel_into(&value, sizeof value);
}
template <class T>
oriel_sink into(std::vector<T>& values, const oriel_layout* layout = nullptr) {
  return {values.data(), values.size() * sizeof(T), layout};
}
inline oriel_place word_at(int rank, std::size_t word, const oriel_layout* layout = nullptr) {
  return {rank, word * sizeof(Word), layout};
}

using OwnedLayout = std::unique_ptr<oriel_layout, decltype(&oriel_layout_free)>;
/// `count` single words, `stride` words apart.
OwnedLayout every(std::size_t stride, std::size_t count);

/// Ends a list of options with its null.
class OptionList {
 public:
  OptionList(std::initializer_list<const char*> options) : list_(options) {
    list_.push_back(nullptr);
  }
  operator const char* const*() const { return list_.data(); }

 private:
  std::vector<const char*> list_;
};

/// A test that starts with all ranks in step, on a node that all such tests share. It must leave no
/// message and no window behind.
class CJob : public ::testing::Test {
 protected:
  CJob();
  void TearDown() override;
  /// Makes `group` the one that the other members describe.
  void work_in(oriel_group* chosen);
  void barrier() const;

  oriel_node* node = nullptr;
  oriel_group* group = nullptr;
  int me = 0;
  int ranks = 0;
  int next = 0;
  int previous = 0;
};

enum class Kind { allocated, shared, created, dynamic };
void PrintTo(Kind kind, std::ostream* out);

/// A test with one window, which is freed at its end.
class CWindow : public CJob {
 protected:
  void TearDown() override;
  /// Makes `window`, with this many zeros here. A shared one narrows `group` to this host.
  void open(Kind kind, std::size_t words, const OptionList& options = {});
  /// Collective. This rank's words, once every rank has come this far.
  [[nodiscard]] Words contents() const;

  oriel_window* window = nullptr;
  std::span<Word> mine;

 private:
  Words memory_;
};

/// A test that runs once for each kind of window.
class CAnyWindow : public CWindow, public ::testing::WithParamInterface<Kind> {
 protected:
  void open(std::size_t words, const OptionList& options = {}) {
    CWindow::open(GetParam(), words, options);
  }
};

}  // namespace oriel::test
