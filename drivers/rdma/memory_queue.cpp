#include "drivers/rdma/memory_queue.hpp"

#include <algorithm>
#include <array>
#include <boost/align/align_up.hpp>

#include "drivers/rdma/device.hpp"

namespace oriel::drivers::rdma {
namespace {

using Kind = WorkRequest::Kind;

// Enough to keep a fast wire busy, and little enough that a small request or `recall` waits only
// briefly.
constexpr std::size_t largest_zero_copy = std::size_t{1} << 20;
constexpr std::size_t most_zero_copy_bytes = 4 * largest_zero_copy;

// Devices reuse keys, but windows' addresses are never reused. Two addresses far apart in one
// region count as different regions, which costs only time.
bool is_same_region(RemoteAddress a, RemoteAddress b) noexcept {
  return a.key == b.key && a.address / window_spacing == b.address / window_spacing;
}

}  // namespace

struct MemoryQueue::Storage {
  std::array<WorkRequest, send_queue_depth> requests;
  std::array<Tracking, send_queue_depth> tracking;
  pools::Mapping staging = pools::Mapping::anonymous(staging_size);
  Pin pin;
};

MemoryQueue::MemoryQueue(Link& link) noexcept : link_(link) {}
MemoryQueue::~MemoryQueue() = default;

WorkRequest& MemoryQueue::request(std::uint32_t number) const noexcept {
  return storage_->requests[number % send_queue_depth];
}
MemoryQueue::Tracking& MemoryQueue::tracking(std::uint32_t number) const noexcept {
  return storage_->tracking[number % send_queue_depth];
}

[[gnu::noinline]] bool MemoryQueue::prepare() noexcept {
  if (link_.error() != success) return false;
  auto storage = std::make_unique<Storage>();
  if (storage->staging.bytes().empty()) {
    link_.fail(Errc::out_of_memory);
    return false;
  }
  storage->pin = link_.device().pin(storage->staging.bytes(), Rights::local);
  if (!storage->pin) {
    link_.fail(Errc::cannot_pin);
    return false;
  }
  storage_ = std::move(storage);
  return true;
}

bool MemoryQueue::has_room_for_bulk() noexcept {
  return has_room() && next_ - oldest_ < send_queue_depth * 3 / 4 &&
         zero_copy_bytes_ < most_zero_copy_bytes && staged_ - unstaged_ <= staging_size / 2;
}

// A full chain is posted before the next request is added, so it never includes a half-built one.
WorkRequest& MemoryQueue::add(Kind kind, RemoteAddress remote,
                              CompletionCounter& counter) noexcept {
  if (next_ - posted_ >= longest_chain) post();
  link_.note_unposted();
  wants_signal_ |= kind != Kind::write;
  has_unposted_atomic_ |= kind >= Kind::fetch_add;
  ++counter.pending;
  tracking(next_) = {&counter, nullptr, staged_, 0};
  WorkRequest& added = request(next_);
  added = {.kind = kind, .number = next_++, .remote = remote};
  return added;
}

WorkRequest& MemoryQueue::add_staged(Kind kind, RemoteAddress remote, std::size_t size,
                                     void* result, CompletionCounter& counter) noexcept {
  WorkRequest& added = add(kind, remote, counter);
  const std::size_t left = staging_size - staged_ % staging_size;
  if (size > left) staged_ += left;
  added.local = &storage_->staging.bytes()[staged_ % staging_size];
  added.size = static_cast<std::uint32_t>(size);
  added.local_key = storage_->pin->local_key;
  staged_ += boost::alignment::align_up(size, 8);  // an atomic's result must be aligned
  tracking(added.number).staged_end = staged_;
  tracking(added.number).result = static_cast<std::byte*>(result);
  return added;
}

std::size_t MemoryQueue::add_zero_copy(Kind kind, RemoteAddress remote, Bytes local,
                                       const MemoryRegion& pinned,
                                       CompletionCounter& counter) noexcept {
  WorkRequest& added = add(kind, remote, counter);
  added.local = local.data();
  added.size = static_cast<std::uint32_t>(
      std::min({local.size(), largest_zero_copy, link_.device().caps().largest_request}));
  added.local_key = pinned.local_key;
  zero_copy_bytes_ += tracking(added.number).zero_copy_size = added.size;
  return added.size;
}

void MemoryQueue::write(RemoteAddress to, Bytes from, CompletionCounter& counter) noexcept {
  const WorkRequest& added = add_staged(Kind::write, to, from.size(), nullptr, counter);
  copy_bytes(const_cast<std::byte*>(added.local), from);
}

void MemoryQueue::read(RemoteAddress from, void* to, std::size_t size,
                       CompletionCounter& counter) noexcept {
  add_staged(Kind::read, from, size, to, counter);
}

void MemoryQueue::fetch_add(RemoteAddress word, std::uint64_t operand, void* before,
                            CompletionCounter& counter) noexcept {
  add_staged(Kind::fetch_add, word, sizeof operand, before, counter).operand = operand;
}

void MemoryQueue::compare_swap(RemoteAddress word, std::uint64_t expected, std::uint64_t desired,
                               void* before, CompletionCounter& counter) noexcept {
  WorkRequest& added = add_staged(Kind::compare_swap, word, sizeof desired, before, counter);
  added.operand = expected;
  added.desired = desired;
}

std::size_t MemoryQueue::write_some(RemoteAddress to, Bytes from, const MemoryRegion* pinned,
                                    CompletionCounter& counter) noexcept {
  if (!has_room_for_bulk()) return 0;
  std::size_t size = std::min(from.size(), largest_staged);
  if (pinned != nullptr) {
    size = add_zero_copy(Kind::write, to, from, *pinned, counter);
  } else {
    write(to, from.first(size), counter);
  }
  wants_signal_ = true;
  return size;
}

std::size_t MemoryQueue::read_some(RemoteAddress from, MutableBytes to, const MemoryRegion* pinned,
                                   CompletionCounter& counter) noexcept {
  if (!has_room_for_bulk()) return 0;
  if (pinned != nullptr) return add_zero_copy(Kind::read, from, to, *pinned, counter);
  const std::size_t size = std::min(to.size(), largest_staged);
  read(from, to.data(), size, counter);
  return size;
}

// A read can fail after later requests have been executed, and those are then posted again. An
// atomic must not run twice, so it waits for earlier reads, unless they are all in its own region
// and would fail with it.
std::uint32_t MemoryQueue::first_held_back() const noexcept {
  const WorkRequest* first_read = nullptr;
  bool reads_several = false;
  for (std::uint32_t number = oldest_; number != next_; ++number) {
    const WorkRequest& next = request(number);
    const bool differs = first_read != nullptr && !is_same_region(first_read->remote, next.remote);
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
    request(end - 1).is_signalled = true;
    signalled_ = end;
    staged_at_signal_ = staged_;
  }
  wants_signal_ = has_unposted_atomic_ = end != next_;
  while (posted_ != end) {
    const std::span chain(&request(posted_),
                          std::min(end - posted_, send_queue_depth - posted_ % send_queue_depth));
    posted_ += static_cast<std::uint32_t>(chain.size());
    link_.post(SendQueue::memory, chain);
  }
}

void MemoryQueue::complete(std::uint32_t number) noexcept {
  for (; oldest_ != number + 1; ++oldest_) {
    const Tracking& done = tracking(oldest_);
    if (done.result != nullptr)
      copy_bytes(done.result, {request(oldest_).local, request(oldest_).size});
    unstaged_ = done.staged_end;
    zero_copy_bytes_ -= done.zero_copy_size;
    done.counter->has_landed |= request(oldest_).size != 0;
    --done.counter->pending;
  }
  if (posted_ != next_) link_.note_unposted();
}

// Turns a request into an empty write, so that its counter is still updated in order.
void MemoryQueue::make_no_op(std::uint32_t number) noexcept {
  request(number) = {.is_signalled = request(number).is_signalled, .number = number};
  tracking(number).result = nullptr;
  zero_copy_bytes_ -= std::exchange(tracking(number).zero_copy_size, 0);
}

void MemoryQueue::on_access_error(std::uint32_t number) noexcept {
  complete(number - 1);
  const RemoteAddress revoked = request(number).remote;
  for (; number != next_; ++number) {
    if (!is_same_region(request(number).remote, revoked)) continue;
    make_no_op(number);
    tracking(number).counter->was_refused = true;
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
  for (std::uint32_t number = oldest_; number != next_; ++number) make_no_op(number);
  complete(next_ - 1);
  posted_ = next_;
}

// The engine blocks here, but only on the two devices and never on the peer's program. If the
// peer's device is silent, the link fails.
bool MemoryQueue::recall(CompletionCounter& counter) noexcept {
  if (counter.pending == 0) return false;
  const auto count_zero_copy = [&] {
    std::size_t count = 0;
    for (std::uint32_t number = oldest_; number != next_; ++number) {
      if (tracking(number).counter != &counter) continue;
      tracking(number).result = nullptr;
      if (!is_ready_ && request(number).kind == Kind::read) make_no_op(number);
      count += tracking(number).zero_copy_size != 0 ? 1 : 0;
    }
    return count;
  };
  while (count_zero_copy() != 0) {
    if (!is_ready_) return true;
    post();
    link_.device().poll_completions();
    link_.device().read_events();
  }
  return false;
}

void MemoryQueue::move_source(const CompletionCounter& counter, const std::byte* from,
                              const std::byte* to, const MemoryRegion& pinned) noexcept {
  for (std::uint32_t number = oldest_; number != next_; ++number) {
    if (tracking(number).counter != &counter || tracking(number).zero_copy_size == 0) continue;
    request(number).local = to + (request(number).local - from);
    request(number).local_key = pinned.local_key;
  }
}

}  // namespace oriel::drivers::rdma
