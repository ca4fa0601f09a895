// Locks and ordering in a server's window, as a client in C sees them.
#include <oriel/oriel.h>

#include <array>
#include <fstream>
#include <optional>

#include "../../scratch.hpp"
#include "../harness.hpp"

namespace oriel::test {
namespace {

constexpr std::int64_t forever = ORIEL_FOREVER;
constexpr std::int64_t a_moment = std::chrono::nanoseconds(briefly).count();

class NamedLocks : public ::testing::Test {
 protected:
  void SetUp() override {
    const std::string key_option = "key_file=" + key_file;
    const std::array<const char*, 2> options{key_option.c_str(), nullptr};
    ASSERT_EQ(oriel_node_connect(address.c_str(), options.data(), &client), ORIEL_OK);
    ASSERT_EQ(oriel_window_open(client, "words", nullptr, &window, forever), ORIEL_OK);
  }
  void TearDown() override {
    EXPECT_EQ(oriel_window_free(&window, forever), ORIEL_OK);
    EXPECT_EQ(oriel_node_free(client, forever), ORIEL_OK);
  }

  Word get(std::size_t index) {
    Word word = 0;
    EXPECT_EQ(oriel_get(window, {0, index * sizeof word, nullptr}, oriel_into(&word, sizeof word),
                        forever),
              ORIEL_OK);
    return word;
  }

  static std::string write_key(const std::filesystem::path& path) {
    std::ofstream(path) << path << path;
    permissions(path, std::filesystem::perms::owner_read);
    return path;
  }

  Scratch scratch;
  const std::string address = scratch.path / "socket";
  const std::string key_file = write_key(scratch.path / "key");
  Node server = Node::listen(address, {.key_file = key_file});
  Window<Word> served = Window<Word>::serve(server, "words", 3);
  oriel_node* client = nullptr;
  oriel_window* window = nullptr;
};

TEST_F(NamedLocks, ThatTimedOutHoldUpNoLaterReader) {
  const auto reader = served.lock(0, Lock::shared);
  for (int attempt = 0; attempt < 150; ++attempt) {
    ASSERT_EQ(oriel_lock(window, 0, ORIEL_EXCLUSIVE, 0, forever), ORIEL_OK);
    ASSERT_EQ(oriel_unlock(window, 0, attempt == 0 ? a_moment : 0), ORIEL_TIMED_OUT);
  }
  ASSERT_EQ(oriel_lock(window, 0, ORIEL_SHARED, 0, forever), ORIEL_OK);
  EXPECT_EQ(get(0), 0U);
  EXPECT_EQ(oriel_unlock(window, 0, forever), ORIEL_OK);
}

TEST_F(NamedLocks, AStridedPutIsSeenByTheEpochsNextGet) {
  const std::array<Word, 2> values{5, 6};
  oriel_layout* ends = nullptr;
  ASSERT_EQ(oriel_layout_strided(2, sizeof(Word), 2 * sizeof(Word), &ends), ORIEL_OK);
  ASSERT_EQ(oriel_lock(window, 0, ORIEL_EXCLUSIVE, 0, forever), ORIEL_OK);
  EXPECT_EQ(oriel_put(window, {0, 0, ends}, oriel_from(values.data(), sizeof values), forever),
            ORIEL_OK);
  oriel_layout_free(ends);
  EXPECT_EQ(get(2), 6U);
  EXPECT_EQ(oriel_unlock(window, 0, forever), ORIEL_OK);
}

TEST_F(NamedLocks, AServeThatFailsMakesNoWindow) {
  std::optional<Window<Word>> left;
  ::testing::internal::CaptureStderr();
  {
    Node node = Node::listen(address + "2", {.key_file = key_file});
    const auto first = Window<Word>::serve(node, "taken", 1);
    EXPECT_ERROR(invalid_argument, Window<Word>::serve(node, "taken", 1));
    left = Window<Word>::serve(node, "free", 1);
  }
  const std::string printed = ::testing::internal::GetCapturedStderr();
  EXPECT_NE(printed.find("not freed: number 2 (named"), std::string::npos) << printed;
}

TEST_F(NamedLocks, AnOpenThatFailsMakesNoWindow) {
  std::optional<Window<Word>> left;
  ::testing::internal::CaptureStderr();
  {
    Node node = Node::connect(address, {.key_file = key_file});
    EXPECT_ERROR(unknown_name, Window<Word>::open(node, "none"));
    left = Window<Word>::open(node, "words");
  }
  const std::string printed = ::testing::internal::GetCapturedStderr();
  EXPECT_NE(printed.find("not freed: number 1 (named"), std::string::npos) << printed;
}

}  // namespace
}  // namespace oriel::test
