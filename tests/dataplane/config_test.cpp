// The options that choose a progress mode and give windows their defaults.
#include "dataplane/bootstrap/config.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <tuple>

#include "tests/dataplane/loopback_engine.hpp"

namespace oriel::dataplane {
namespace {

testing::AssertionResult is_refused(const Options& options, std::string_view words) {
  try {
    Config::from(options);
  } catch (const Error& error) {
    const std::string_view what = error.what();
    if (error.code() == Errc::bad_option && what.find(words) != std::string_view::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "the error says: " << what;
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

TEST(Progress, ListsCoresAndRangesInTheOrderGiven) {
  const int first = allowed_cores().front();
  const int last = allowed_cores().back();
  const Config config =
      Config::from({.progress = fmt::format("pinned:{0},{1}-{1},{0}", last, first)});
  EXPECT_EQ(config.cores, (std::vector{last, first, last}));
  EXPECT_FALSE(config.standby);
  EXPECT_TRUE(Config::from({.progress = "caller"}).cores.empty());
}

TEST(PeerTimeout, IsNeverInAJobUnlessGivenAndNotTooShort) {
  using std::chrono::milliseconds;
  EXPECT_EQ(Config::from({}).liveness.timeout, Duration());
  EXPECT_EQ(Config::from({.peer_timeout = milliseconds(250)}).liveness.timeout, milliseconds(250));
  EXPECT_TRUE(is_refused({.peer_timeout = milliseconds(249)}, "ORIEL_PEER_TIMEOUT_MS"));
}

TEST(Progress, ARangeIncludesBothEnds) {
  const std::vector<int> cores = allowed_cores();
  if (cores.size() < 2 || cores[1] != cores[0] + 1) GTEST_SKIP() << "needs two adjacent cores";
  EXPECT_EQ(Config::from({.progress = fmt::format("pinned:{}-{}", cores[0], cores[1])}).cores,
            (std::vector{cores[0], cores[1]}));
}

TEST(Progress, ABadListNamesWhatIsWrong) {
  for (const auto& [progress, words] : std::initializer_list<std::pair<const char*, const char*>>{
           {"pinned", "names no core"},
           {"pinned:", "names no core"},
           {"pinned:x", "'x' is not a core"},
           {"pinned:0,", "'' is not a core"},
           {"pinned:0-", "'0-' is not a core"},
           {"pinned:-1", "'-1' is not a core"},
           {"pinned:3-1", "'3-1' is not a core or a rising range"},
           {"pinned:0-99999999999", "'0-99999999999' is not a core"},
           {"pinned:0-2147483647", "core 1024 in"},
           {"pinned:0,standby=off", "unknown key 'standby'"},
           {"pinned:0,spin=maybe", "give on or off"},
           {"pinned:spin=on", "'spin=on' is not a core"},
           {"pinned:1023", "core 1023 in the progress 'pinned:1023' does not exist"},
           {"pinned,0", "pinned:CORES"},
           {"caller:0", "pinned:CORES"}}) {
    EXPECT_TRUE(is_refused({.progress = progress}, words)) << progress;
  }
}

// NOLINTBEGIN(concurrency-mt-unsafe)
class WindowDefaults : public testing::Test {
 protected:
  static void set_variable(const char* value) { ::setenv("ORIEL_WINDOW", value, 1); }
  void SetUp() override { ::unsetenv("ORIEL_WINDOW"); }
  void TearDown() override { ::unsetenv("ORIEL_WINDOW"); }

  static auto fields(const WindowOptions& given = {}) {
    const WindowOptions window = Config::from({.window = given}).window;
    return std::tuple(window.no_locks, window.accumulate_ordering, window.word_atomics,
                      window.coalescing_size, window.receive_buffers);
  }
};
// NOLINTEND(concurrency-mt-unsafe)

TEST_F(WindowDefaults, AreAllSet) {
  EXPECT_EQ(fields(), std::tuple(false, true, false, 1440U, 2U));
}

TEST_F(WindowDefaults, ComeFromTheOptionsAndThenFromTheEnvironment) {
  set_variable(
      "no_locks=on,accumulate_ordering=off,word_atomics=on,coalescing_size=512,receive_buffers=4");
  EXPECT_EQ(fields(), std::tuple(true, false, true, 512U, 4U));
  EXPECT_EQ(fields({.no_locks = false, .coalescing_size = 0}),
            std::tuple(false, false, true, 0U, 4U));
  EXPECT_EQ(fields({.accumulate_ordering = true, .word_atomics = false, .receive_buffers = 1024}),
            std::tuple(true, true, false, 512U, 1024U));
}

TEST_F(WindowDefaults, ABadOneIsNamedWithItsRange) {
  EXPECT_TRUE(is_refused({.window = {.coalescing_size = 65'537}},
                         "window.coalescing_size is '65537'; give a number from 0 to 65536"));
  EXPECT_TRUE(is_refused({.window = {.receive_buffers = 0}}, "window.receive_buffers is '0'"));
  for (const auto& [value, words] : std::initializer_list<std::pair<const char*, const char*>>{
           {"no_locks=yes", "'no_locks' in ORIEL_WINDOW is 'yes'; give on or off"},
           {"word_atomics", "'word_atomics' in ORIEL_WINDOW is ''"},
           {"receive_buffers=1025", "from 1 to 1024"},
           {"coalescing_size=-1", "from 0 to 65536"},
           {"locks=off", "unknown key 'locks' in ORIEL_WINDOW"}}) {
    set_variable(value);
    EXPECT_TRUE(is_refused({}, words)) << value;
  }
}

}  // namespace
}  // namespace oriel::dataplane
