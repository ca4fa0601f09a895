#include "drivers/rdma/memory_queue.hpp"

#include <algorithm>
#include <array>

#include <boost/align/align_up.hpp>
#include "drivers/rdma/device.hpp"

namespace oriel::drivers::rdma {
namespace {

using Kind = WorkRequest::Kind;

// Enough to keep a fast wire busy, and little enough that a small work or a recall waits briefly.
constexpr std::size_t largest_borrowing = std::size_t{1} << 20;
constexpr std::size_t most_borrowed = 4 * largest_borrowing;

// Devices reuse keys, but never addresses. Two places far
// apart in one pin pass for different, which costs only time.
bool is_same_pin(RemoteAddress a, RemoteAddress b) noexcept {
  return a.key == b.key && a.address / window_spacing == b.address / window_spacing;
}

}  // namespace

struct MemoryQueue::Ledger {
  std::array<WorkRequest, send_queue_depth> works;
  std::array<Note, send_queue_depth> notes;
  pools::Mapping staging = pools::Mapping::anonymous(staging_size);
  Pin pin;
};

MemoryQueue::MemoryQueue(Link& link) noexcept : link_(link) {}
MemoryQueue::~MemoryQueue() = default;

WorkRequest& MemoryQueue::work(std::uint32_t number) const noexcept {
  return ledger_->works[number % send_queue_depth];
}
MemoryQueue::Note& MemoryQueue::note(std::uint32_t number) const noexcept {
  return ledger_->notes[number % send_queue_depth];
}

[[gnu::noinline]] bool MemoryQueue::prepare() noexcept {
  if (link_.error() != success) return false;
  auto ledger = std::make_unique<Ledger>();
  if (ledger->staging.bytes().empty()) {
    link_.fail(Errc::out_of_memory);
    return false;
  }
  ledger->pin = link_.device().pin(ledger->staging.bytes(), Rights::local);
  if (!ledger->pin) {
    link_.fail(Errc::cannot_pin);
    return false;
  }
  ledger_ = std::move(ledger);
  return true;
}

bool MemoryQueue::has_room_for_bulk() noexcept {
  return has_room() && next_ - oldest_ < send_queue_depth * 3 / 4 && borrowed_ < most_borrowed &&
         staged_ - unstaged_ <= staging_size / 2;
}

// A full chain is posted before the next work joins it, and so never with one half made.
WorkRequest& MemoryQueue::add(Kind kind, RemoteAddress remote,
                              CompletionCounter& receipt) noexcept {
  if (next_ - posted_ >= longest_chain) post();
  link_.note_unposted();
  wants_signal_ |= kind != Kind::write;
  has_unposted_atomic_ |= kind >= Kind::fetch_add;
  ++receipt.pending;
  note(next_) = {&receipt, nullptr, staged_, 0};
  WorkRequest& added = work(next_);
  added = {.kind = kind, .number = next_++, .remote = remote};
  return added;
}

WorkRequest& MemoryQueue::add_staged(Kind kind, RemoteAddress remote, std::size_t size,
                                     void* landing, CompletionCounter& receipt) noexcept {
  WorkRequest& added = add(kind, remote, receipt);
  const std::size_t left = staging_size - staged_ % staging_size;
  if (size > left) staged_ += left;
  added.local = &ledger_->staging.bytes()[staged_ % staging_size];
  added.size = static_cast<std::uint32_t>(size);
  added.local_key = ledger_->pin->local_key;
  staged_ += boost::alignment::align_up(size, 8);  // an atomic's result must be aligned
  note(added.number).staged_end = staged_;
  note(added.number).landing = static_cast<std::byte*>(landing);
  return added;
}

std::size_t MemoryQueue::add_borrowing(Kind kind, RemoteAddress remote, Bytes local,
                                       const MemoryRegion& pinned,
                                       CompletionCounter& receipt) noexcept {
  WorkRequest& added = add(kind, remote, receipt);
  added.local = local.data();
  added.size = static_cast<std::uint32_t>(
      std::min({local.size(), largest_borrowing, link_.device().caps().largest_request}));
  added.local_key = pinned.local_key;
  borrowed_ += note(added.number).borrowed = added.size;
  return added.size;
}

void MemoryQueue::write(RemoteAddress to, Bytes from, CompletionCounter& receipt) noexcept {
  const WorkRequest& added = add_staged(Kind::write, to, from.size(), nullptr, receipt);
  copy_bytes(const_cast<std::byte*>(added.local), from);
}

void MemoryQueue::read(RemoteAddress from, void* to, std::size_t size,
                       CompletionCounter& receipt) noexcept {
  add_staged(Kind::read, from, size, to, receipt);
}

void MemoryQueue::fetch_add(RemoteAddress word, std::uint64_t operand, void* before,
                            CompletionCounter& receipt) noexcept {
  add_staged(Kind::fetch_add, word, sizeof operand, before, receipt).operand = operand;
}

void MemoryQueue::compare_swap(RemoteAddress word, std::uint64_t expected, std::uint64_t desired,
                               void* before, CompletionCounter& receipt) noexcept {
  WorkRequest& added = add_staged(Kind::compare_swap, word, sizeof desired, before, receipt);
  added.operand = expected;
  added.desired = desired;
}

std::size_t MemoryQueue::write_some(RemoteAddress to, Bytes from, const MemoryRegion* pinned,
                                    CompletionCounter& receipt) noexcept {
  if (!has_room_for_bulk()) return 0;
  std::size_t size = std::min(from.size(), largest_staged);
  if (pinned != nullptr) {
    size = add_borrowing(Kind::write, to, from, *pinned, receipt);
  } else {
    write(to, from.first(size), receipt);
  }
  wants_signal_ = true;
  return size;
}

std::size_t MemoryQueue::read_some(RemoteAddress from, MutableBytes to, const MemoryRegion* pinned,
                                   CompletionCounter& receipt) noexcept {
  if (!has_room_for_bulk()) return 0;
  if (pinned != nullptr) return add_borrowing(Kind::read, from, to, *pinned, receipt);
  const std::size_t size = std::min(to.size(), largest_staged);
  read(from, to.data(), size, receipt);
  return size;
}

// A read can be refused after later works have been carried out, and those are then posted again.
// An atomic must not be, so it waits for the reads before it, unless it would share their fate.
std::uint32_t MemoryQueue::first_held_back() const noexcept {
  const WorkRequest* first_read = nullptr;
  bool reads_several = false;
  for (std::uint32_t number = oldest_; number != next_; ++number) {
    const WorkRequest& next = work(number);
    const bool differs = first_read != nullptr && !is_same_pin(first_read->remote, next.remote);
    if (next.kind >= Kind::fetch_add && (differs || reads_several)) return number;
    if (next.kind != Kind::read) continue;
    reads_several |= differs;
    if (first_read == nullptr) first_read = &next;
  }
  return next_;
}

void MemoryQueue::post() noexcept {
  if (!is_ready_ || posted_ == next_) return;
  const std::uint32_t end = has_unposted_atomic_ ? first_held_back() : next_;
  if (end == posted_) return;
  if (wants_signal_ || end - signalled_ >= signal_interval ||
      staged_ - staged_at_signal_ >= staging_size / 4) {
    work(end - 1).is_signalled = true;
    signalled_ = end;
    staged_at_signal_ = staged_;
  }
  wants_signal_ = has_unposted_atomic_ = end != next_;
  while (posted_ != end) {
    const std::span chain(&work(posted_),
                          std::min(end - posted_, send_queue_depth - posted_ % send_queue_depth));
    posted_ += static_cast<std::uint32_t>(chain.size());
    link_.post(SendQueue::memory, chain);
  }
}

void MemoryQueue::complete(std::uint32_t number) noexcept {
  for (; oldest_ != number + 1; ++oldest_) {
    const Note& done = note(oldest_);
    if (done.landing != nullptr)
      copy_bytes(done.landing, {work(oldest_).local, work(oldest_).size});
    unstaged_ = done.staged_end;
    borrowed_ -= done.borrowed;
    done.receipt->has_landed |= work(oldest_).size != 0;
    --done.receipt->pending;
  }
  if (posted_ != next_) link_.note_unposted();
}

// It keeps its place, so that its receipt is settled in turn.
void MemoryQueue::annul(std::uint32_t number) noexcept {
  work(number) = {.is_signalled = work(number).is_signalled, .number = number};
  note(number).landing = nullptr;
  borrowed_ -= std::exchange(note(number).borrowed, 0);
}

void MemoryQueue::refuse(std::uint32_t number) noexcept {
  complete(number - 1);
  const RemoteAddress revoked = work(number).remote;
  for (; number != next_; ++number) {
    if (!is_same_pin(work(number).remote, revoked)) continue;
    annul(number);
    note(number).receipt->was_refused = true;
  }
  posted_ = oldest_;
  is_ready_ = false;
  wants_signal_ = has_unposted_atomic_ = true;
}

void MemoryQueue::resume() noexcept {
  is_ready_ = true;
  post();
}

void MemoryQueue::clear() noexcept {
  is_ready_ = false;
  for (std::uint32_t number = oldest_; number != next_; ++number) annul(number);
  complete(next_ - 1);
  posted_ = next_;
}

// The engine waits here, but for the two devices alone, and if the
// peer's is silent, the link fails.
bool MemoryQueue::recall(CompletionCounter& receipt) noexcept {
  if (receipt.pending == 0) return false;
  const auto count_borrowers = [&] {
    std::size_t count = 0;
    for (std::uint32_t number = oldest_; number != next_; ++number) {
      if (note(number).receipt != &receipt) continue;
      note(number).landing = nullptr;
      if (!is_ready_ && work(number).kind == Kind::read) annul(number);
      count += note(number).borrowed != 0 ? 1 : 0;
    }
    return count;
  };
  while (count_borrowers() != 0) {
    if (!is_ready_) return true;
    post();
    link_.device().poll_completions();
    link_.device().read_events();
  }
  return false;
}

void MemoryQueue::move_source(const CompletionCounter& receipt, const std::byte* from,
                              const std::byte* to, const MemoryRegion& pinned) noexcept {
  for (std::uint32_t number = oldest_; number != next_; ++number) {
    if (note(number).receipt != &receipt || note(number).borrowed == 0) continue;
    work(number).local = to + (work(number).local - from);
    work(number).local_key = pinned.local_key;
  }
}

}  // namespace oriel::drivers::rdma
