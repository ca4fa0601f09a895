#include "recovery/job_control_page.hpp"

#include <algorithm>
#include <atomic>
#include <functional>

namespace oriel::recovery {
namespace {

const Preamble control_page_preamble{{'O', 'R', 'I', 'E', 'L', 'J', 'O', 'B'}};

}  // namespace

struct JobControlPage::Page {
  Preamble preamble = control_page_preamble;
  std::uint32_t ranks;
  bool keeps_logs;
  std::atomic<State> state{};
  std::atomic<std::uint32_t> restarts{};
  base::Doorbell doorbell{};
  std::atomic_flag has_abort_reason{};
  std::atomic<std::size_t> abort_reason_size{};
  std::array<std::atomic<bool>, max_ranks> is_done{};
  std::array<char, 2048> abort_reason{};
};
static_assert(std::atomic<JobControlPage::State>::is_always_lock_free);

JobControlPage JobControlPage::create(const FilePath& directory, int ranks, bool keeps_logs) {
  const FilePath path = directory / "board";
  JobControlPage control_page(path, create_file(path, sizeof(Page)));
  new (&control_page.page())
      Page{.ranks = static_cast<std::uint32_t>(ranks), .keeps_logs = keeps_logs};
  control_page.check_shared();
  return control_page;
}

JobControlPage JobControlPage::open(const FilePath& directory) {
  const FilePath path = directory / "board";
  return {path, open_file(path, control_page_preamble, sizeof(Page))};
}

JobControlPage::Page& JobControlPage::page() const noexcept {
  return *reinterpret_cast<Page*>(file_.bytes().data());
}

JobControlPage::State JobControlPage::state() const noexcept {
  State state = page().state;
  if (file_.has_lost_writes()) state.is_final = 1;
  return state;
}

std::uint32_t JobControlPage::restarts() const noexcept { return page().restarts; }
bool JobControlPage::keeps_logs() const noexcept { return page().keeps_logs; }
bool JobControlPage::have_all_left() const noexcept { return state().ranks_left == page().ranks; }
base::Doorbell& JobControlPage::doorbell() const noexcept { return page().doorbell; }

template <class Change>
bool JobControlPage::update(Change change) noexcept {
  for (State seen = state(); seen.is_final == 0;) {
    State wanted = seen;
    if (!change(wanted)) break;
    if (!page().state.compare_exchange_weak(seen, wanted)) continue;
    doorbell().ring_surely();
    return !file_.has_lost_writes();
  }
  return false;
}

bool JobControlPage::announce_restart(int rank) noexcept {
  page().is_done[rank] = false;
  ++page().restarts;
  return update([](State& state) {
    state = {state.generation + 1};
    return true;
  });
}

void JobControlPage::advance_generation(std::uint32_t generation) noexcept {
  update([generation](State& state) {
    return std::exchange(state, {generation + 1}).generation == generation;
  });
}

bool JobControlPage::leave(std::uint32_t generation) noexcept {
  return update([generation, ranks = page().ranks](State& state) {
    state.is_final = ++state.ranks_left == ranks ? 1 : 0;
    return state.generation == generation;
  });
}

void JobControlPage::make_final() noexcept {
  update([](State& state) {
    state.is_final = 1;
    return true;
  });
}

void JobControlPage::mark_done(int rank) noexcept { page().is_done[rank] = true; }

bool JobControlPage::are_all_done() const noexcept {
  return std::all_of(page().is_done.begin(), page().is_done.begin() + page().ranks,
                     std::identity());
}

void JobControlPage::set_abort_reason(std::string_view reason) noexcept {
  if (page().has_abort_reason.test_and_set()) return;
  page().abort_reason_size = reason.copy(page().abort_reason.data(), page().abort_reason.size());
}

std::string JobControlPage::abort_reason() const try {
  check_shared();
  return {page().abort_reason.data(),
          std::min(page().abort_reason_size.load(), page().abort_reason.size())};
} catch (const Error& failure) {
  return failure.what();
}

}  // namespace oriel::recovery
