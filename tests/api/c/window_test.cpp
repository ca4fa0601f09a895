// Making windows, asking about them, and their options.
#include <array>

#include "job.hpp"

namespace oriel::test {
namespace {

std::size_t option(oriel_window* window, const char* name) {
  std::size_t value = SIZE_MAX;
  EXPECT_OK(oriel_window_option(window, name, &value));
  return value;
}

using Windows = CAnyWindow;
FOR_EVERY_KIND(Windows);

TEST_P(Windows, SizesAndDisplacementUnitsMayDifferByRank) {
  oriel_group* world = oriel_node_world(node);
  const bool is_odd = oriel_group_rank(world) % 2 == 1;
  open(is_odd ? 4 : 3, {is_odd ? "displacement_unit=16" : "displacement_unit=8"});
  int job_rank = -1;
  std::size_t size = 0;
  std::size_t unit = 0;
  EXPECT_OK(oriel_group_job_rank(group, next, &job_rank));
  EXPECT_OK(oriel_window_size(window, next, &size));
  EXPECT_OK(oriel_window_displacement_unit(window, next, &unit));
  EXPECT_EQ(size, GetParam() == Kind::dynamic ? 0U : job_rank % 2 == 1 ? 32U : 24U);
  EXPECT_EQ(unit, job_rank % 2 == 1 ? 16U : 8U);

  EXPECT_OK(oriel_lock(window, next, ORIEL_SHARED, 0, forever));
  EXPECT_OK(oriel_put(window, oriel_at(next, 1), from(Word{7}), forever));
  EXPECT_OK(oriel_unlock(window, next, forever));
  EXPECT_EQ(contents(), (is_odd ? Words{0, 0, 7, 0} : Words{0, 7, 0}));
}

TEST_P(Windows, SayTheirPathAndTakeRegisteredMemory) {
  open(1, {});
  int path = -1;
  EXPECT_OK(oriel_window_path(window, next, &path));
  if (GetParam() == Kind::dynamic) {
    EXPECT_EQ(path, ORIEL_SOFTWARE);
  }
  EXPECT_CODE(ORIEL_INVALID_RANK, oriel_window_path(window, -1, &path));
  EXPECT_CODE(ORIEL_INVALID_ARGUMENT, oriel_window_path(window, next, nullptr));

  Word word = 7;
  oriel_registration* registration = nullptr;
  EXPECT_CODE(ORIEL_INVALID_ARGUMENT, oriel_node_register_memory(node, nullptr, 8, &registration));
  EXPECT_OK(oriel_node_register_memory(node, &word, sizeof word, &registration));
  EXPECT_OK(oriel_lock(window, next, ORIEL_SHARED, 0, forever));
  EXPECT_OK(oriel_put(window, word_at(next, 0), from(word), forever));
  EXPECT_OK(oriel_unlock(window, next, forever));
  oriel_registration_free(registration);
  EXPECT_EQ(contents(), Words{7});
}

TEST_P(Windows, OptionsAreReadBackAsTheyWereSet) {
  open(1, {"word_atomics=on", "coalescing_size=64", "accumulate_ordering=off"});
  EXPECT_EQ(option(window, "word_atomics"), 1U);
  EXPECT_EQ(option(window, "coalescing_size"), 64U);
  EXPECT_EQ(option(window, "accumulate_ordering"), 0U);
  EXPECT_EQ(option(window, "no_locks"), 0U);
  EXPECT_EQ(option(window, "displacement_unit"), 1U);

  EXPECT_OK(oriel_window_set_options(window, OptionList{"receive_buffers=5"}, forever));
  EXPECT_EQ(option(window, "receive_buffers"), 5U);
  EXPECT_EQ(option(window, "coalescing_size"), 64U);
}

TEST_P(Windows, OnlyTheirOwnKindTakesAttachOrShared) {
  open(1);
  Word word = 0;
  void* base = nullptr;
  const int if_dynamic = GetParam() == Kind::dynamic ? ORIEL_OK : ORIEL_WRONG_FLAVOUR;
  EXPECT_CODE(if_dynamic, oriel_window_attach(window, 64, &word, sizeof word));
  EXPECT_CODE(if_dynamic, oriel_window_detach(window, 64));
  EXPECT_CODE(GetParam() == Kind::shared ? ORIEL_OK : ORIEL_WRONG_FLAVOUR,
              oriel_window_shared(window, me, &base));
  EXPECT_EQ(base, GetParam() == Kind::shared ? mine.data() : nullptr);
  EXPECT_EQ(oriel_window_local(window), GetParam() == Kind::dynamic ? nullptr : mine.data());
}

using OneWindow = CWindow;

TEST_F(OneWindow, ASharedOneTakesANeighboursStores) {
  open(Kind::shared, 2);
  void* base = nullptr;
  EXPECT_OK(oriel_window_shared(window, next, &base));
  EXPECT_EQ(base, mine.data() + 2 * (next - me));
  static_cast<Word*>(base)[1] = me + 1;
  EXPECT_OK(oriel_window_sync(window));
  EXPECT_EQ(contents(), (Words{0, Word(previous + 1)}));
}

TEST_F(OneWindow, ItOutlivesItsGroup) {
  oriel_group* twin = nullptr;
  EXPECT_OK(oriel_group_duplicate(group, &twin, forever));
  EXPECT_OK(oriel_window_allocate(twin, sizeof(Word), nullptr, &window, forever));
  oriel_group_free(twin);
  mine = {static_cast<Word*>(oriel_window_local(window)), 1};
  EXPECT_OK(oriel_fence(window, 0, forever));
  EXPECT_OK(oriel_put(window, word_at(next, 0), from(Word{7}), forever));
  EXPECT_OK(oriel_fence(window, 0, forever));
  EXPECT_EQ(contents(), Words{7});
}

TEST_F(OneWindow, FreeingItCompletesTheEpochOfAFence) {
  open(Kind::created, 1);
  const Word sent = 7;
  EXPECT_OK(oriel_fence(window, 0, forever));
  EXPECT_OK(oriel_put_async(window, word_at(next, 0), from(sent), nullptr, forever));
  EXPECT_OK(oriel_window_free(&window, forever));
  EXPECT_EQ(window, nullptr);
  EXPECT_EQ(mine[0], 7U);
}

TEST_F(OneWindow, OneRanksFailureToMakeItReachesAll) {
  const bool is_last = me == ranks - 1;
  EXPECT_CODE(ORIEL_OUT_OF_MEMORY,
              oriel_window_allocate(group, is_last ? SIZE_MAX / 2 : 8, nullptr, &window, forever));
  EXPECT_CODE(ORIEL_INVALID_ARGUMENT,
              oriel_window_create(group, nullptr, is_last ? 8 : 0, nullptr, &window, forever));
  for (const char* bad : {"receive_buffers=0", "no_lock=on"}) {
    const OptionList options{is_last ? bad : "no_locks=off"};
    EXPECT_CODE(ORIEL_BAD_OPTION, oriel_window_create_dynamic(group, options, &window, forever));
  }
  EXPECT_EQ(window, nullptr);
}

TEST_F(OneWindow, OneRanksBadChangeOfOptionsIsRefusedOnAll) {
  open(Kind::allocated, 1);
  for (const char* bad : {"receive_buffers=0", "word_atomics=on", "no_lock=on"}) {
    const OptionList options{"coalescing_size=1", me == ranks - 1 ? bad : "no_locks=off"};
    EXPECT_CODE(ORIEL_BAD_OPTION, oriel_window_set_options(window, options, forever)) << bad;
    EXPECT_NE(option(window, "coalescing_size"), 1U);
  }
}

TEST_F(OneWindow, ABadOptionIsNamed) {
  const std::array<std::pair<const char*, const char*>, 9> cases{{
      {"", "name=value"},
      {"no_locks", "name=value"},
      {"no_locks=yes", "on or off"},
      {"colour=red", "choose from no_locks"},
      {"wire=shm", "'wire'"},
      {"coalescing_size=", "coalescing_size"},
      {"coalescing_size=-1", "coalescing_size"},
      {"coalescing_size=99999999999999999999", "coalescing_size"},
      {"displacement_unit=0", "displacement_unit"},
  }};
  for (const auto& [bad, words] : cases) {
    EXPECT_CODE_NAMING(ORIEL_BAD_OPTION, words,
                       oriel_window_allocate(group, 8, OptionList{bad}, &window, forever));
    EXPECT_EQ(window, nullptr);
  }
  open(Kind::allocated, 1);
  std::size_t value = 9;
  EXPECT_CODE_NAMING(ORIEL_BAD_OPTION, "colour", oriel_window_option(window, "colour", &value));
  EXPECT_EQ(value, 9U);
}

}  // namespace
}  // namespace oriel::test
