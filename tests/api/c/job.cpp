#include "job.hpp"

#include <array>

namespace oriel::test {
namespace {

oriel_node* process_node = nullptr;

class FreeNode : public ::testing::Environment {
  void TearDown() override { EXPECT_OK(oriel_node_free(process_node, ORIEL_FOREVER)); }
};

const auto* const free_node = ::testing::AddGlobalTestEnvironment(new FreeNode);

}  // namespace

::testing::AssertionResult returned(int expected, std::string_view words, int actual) {
  const std::string_view details = oriel_last_error();
  if (actual != expected) {
    return ::testing::AssertionFailure()
           << "returned " << actual << " instead of " << expected << ": "
           << (actual > ORIEL_WOULD_BLOCK ? details : oriel_error_text(actual));
  }
  if (actual > ORIEL_WOULD_BLOCK && (details.empty() || details.find(words) == details.npos)) {
    return ::testing::AssertionFailure() << "'" << details << "' does not name '" << words << "'";
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult describes(const oriel_status& status, int source, Tag tag,
                                     std::size_t bytes) {
  return describes(Status{status.source, status.tag, status.bytes}, source, tag, bytes);
}

OwnedLayout every(std::size_t stride, std::size_t count) {
  oriel_layout* layout = nullptr;
  EXPECT_OK(oriel_layout_strided(count, sizeof(Word), stride * sizeof(Word), &layout));
  return {layout, oriel_layout_free};
}

CJob::CJob() {
  if (process_node == nullptr) {
    EXPECT_OK(oriel_node_create(nullptr, &process_node));
  }
  node = process_node;
  work_in(oriel_node_world(node));
}

void CJob::TearDown() {
  oriel_group_free(group);
  group = oriel_node_world(node);
  barrier();
  EXPECT_CODE(ORIEL_TIMED_OUT, oriel_probe(group, ORIEL_ANY_SOURCE, ORIEL_ANY_TAG, nullptr, 0))
      << "a message was left behind";
  barrier();
}

void CJob::work_in(oriel_group* chosen) {
  group = chosen;
  me = oriel_group_rank(group);
  ranks = oriel_group_size(group);
  ASSERT_GT(ranks, 0);
  next = (me + 1) % ranks;
  previous = (me + ranks - 1) % ranks;
}

void CJob::barrier() const { EXPECT_OK(oriel_barrier(group, forever)); }

void PrintTo(Kind kind, std::ostream* out) {
  constexpr std::array names{"allocated", "shared", "created", "dynamic"};
  *out << names.at(static_cast<std::size_t>(kind));
}

void CWindow::TearDown() {
  EXPECT_OK(oriel_window_free(&window, forever));
  EXPECT_EQ(window, nullptr);
  CJob::TearDown();
}

void CWindow::open(Kind kind, std::size_t words, const OptionList& options) {
  const std::size_t size = words * sizeof(Word);
  memory_.assign(words, 0);
  if (kind == Kind::allocated) {
    EXPECT_OK(oriel_window_allocate(group, size, options, &window, forever));
  } else if (kind == Kind::shared) {
    oriel_group* host = nullptr;
    EXPECT_OK(oriel_group_split_by_host(group, &host, forever));
    oriel_group_free(group);
    work_in(host);
    EXPECT_OK(oriel_window_allocate_shared(group, size, options, &window, forever));
  } else if (kind == Kind::created) {
    EXPECT_OK(oriel_window_create(group, memory_.data(), size, options, &window, forever));
  } else {
    EXPECT_OK(oriel_window_create_dynamic(group, options, &window, forever));
    EXPECT_OK(oriel_window_attach(window, 0, memory_.data(), size));
    barrier();
  }
  mine = kind == Kind::dynamic ? std::span(memory_)
                               : std::span(static_cast<Word*>(oriel_window_local(window)), words);
}

Words CWindow::contents() const {
  barrier();
  EXPECT_OK(oriel_window_sync(window));
  Words words(mine.begin(), mine.end());
  barrier();
  return words;
}

}  // namespace oriel::test
