#include "recovery/job_control_page.hpp"

#include <algorithm>
#include <atomic>
#include <functional>

namespace oriel::recovery {
namespace {

const Preamble board_preamble{{'O', 'R', 'I', 'E', 'L', 'J', 'O', 'B'}};

}  // namespace

struct JobControlPage::Page {
  Preamble preamble = board_preamble;
  std::uint32_t ranks;
  bool keeps_logs;
  std::atomic<State> state{};
  std::atomic<std::uint32_t> restarts{};
  base::Doorbell bell{};
  std::atomic_flag has_complainer{};
  std::atomic<std::size_t> complaint_size{};
  std::array<std::atomic<bool>, most_ranks> is_done{};
  std::array<char, 2048> complaint{};
};
static_assert(std::atomic<JobControlPage::State>::is_always_lock_free);

JobControlPage JobControlPage::create(const FilePath& directory, int ranks, bool keeps_logs) {
  JobControlPage board(create_file(directory / "board", sizeof(Page)));
  new (&board.page()) Page{.ranks = static_cast<std::uint32_t>(ranks), .keeps_logs = keeps_logs};
  return board;
}

JobControlPage JobControlPage::open(const FilePath& directory) {
  return JobControlPage(open_file(directory / "board", board_preamble, sizeof(Page)));
}

JobControlPage::Page& JobControlPage::page() const noexcept {
  return *reinterpret_cast<Page*>(mapping_.bytes().data());
}

JobControlPage::State JobControlPage::state() const noexcept { return page().state; }
std::uint32_t JobControlPage::restarts() const noexcept { return page().restarts; }
bool JobControlPage::keeps_logs() const noexcept { return page().keeps_logs; }
bool JobControlPage::have_all_left() const noexcept { return state().leavers == page().ranks; }
base::Doorbell& JobControlPage::bell() const noexcept { return page().bell; }

template <class Change>
bool JobControlPage::update(Change change) noexcept {
  for (State seen = state(); seen.is_final == 0;) {
    State wanted = seen;
    if (!change(wanted)) break;
    if (!page().state.compare_exchange_weak(seen, wanted)) continue;
    bell().ring_surely();
    return true;
  }
  return false;
}

bool JobControlPage::announce_restart(int rank) noexcept {
  page().is_done[rank] = false;
  ++page().restarts;
  return update([](State& state) {
    state = {state.meeting + 1};
    return true;
  });
}

void JobControlPage::call_meeting_after(std::uint32_t meeting) noexcept {
  update(
      [meeting](State& state) { return std::exchange(state, {meeting + 1}).meeting == meeting; });
}

bool JobControlPage::leave(std::uint32_t meeting) noexcept {
  return update([meeting, ranks = page().ranks](State& state) {
    state.is_final = ++state.leavers == ranks ? 1 : 0;
    return state.meeting == meeting;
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

void JobControlPage::set_abort_reason(std::string_view words) noexcept {
  if (page().has_complainer.test_and_set()) return;
  page().complaint_size = words.copy(page().complaint.data(), page().complaint.size());
}

std::string JobControlPage::abort_reason() const {
  return {page().complaint.data(), std::min(page().complaint_size.load(), page().complaint.size())};
}

}  // namespace oriel::recovery
