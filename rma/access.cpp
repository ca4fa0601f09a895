// An access's life: the lock, flushes, replies, failure and the end.
#include "rma/access.hpp"

namespace oriel::rma {
namespace {

using transport::RecordHeader;

constexpr std::int64_t unlimited_credit = std::numeric_limits<std::int64_t>::max();

}  // namespace

void Access::open(Rank target, LockKind kind, const Terms& terms) {
  target_ = target;
  terms_ = terms;
  granted_ = kind == LockKind::none;
  unflushed_ = unlocking_ = ended_ = retired_ = dropped_reads_ = refused_ = false;
  error_ = success;
  flushes_asked_ = flushes_answered_ = 0;
  requests_.set_credit(granted_ ? unlimited_credit : static_cast<std::int64_t>(terms.credit));
  requests_.set_coalescing_size(terms.coalescing_size);
  if (const Errc cause = connection().error(); cause != success) on_lost(cause);
}

std::uint64_t Access::flush() {
  if (std::exchange(unflushed_, false) && error_ == success) {
    ++flushes_asked_;
    write_after_queue(RequestRecord::flush);
  }
  return flushes_asked_;
}

void Access::unlock() {
  ungranted_hook.unlink();  // a lock that goes as soon as it comes is in nobody's way
  unlocking_ = true;
  if (!ended_) write_after_queue(RequestRecord::unlock);
}

bool Access::on_replies(Bytes records) {
  const bool sound =
      transport::for_each<RecordHeader>(records, [this](const RecordHeader& header, Bytes body) {
        if (ended_) return false;
        switch (static_cast<ReplyRecord>(header.kind)) {
          case ReplyRecord::granted:
            granted_ = true;
            ungranted_hook.unlink();
            if (error_ == success) requests_.set_credit(unlimited_credit);
            return true;
          case ReplyRecord::data:
            return on_answer(body.size(), body.data());
          case ReplyRecord::flushed:
            return ++flushes_answered_ <= flushes_asked_;
          case ReplyRecord::unlocked:
            if (!unlocking_ || !reads_.empty() || locating_ != nullptr) return false;
            end();
            return true;
          case ReplyRecord::failed:
            if (static_cast<Errc>(header.detail) <= Errc::timed_out) return false;
            fail(static_cast<Errc>(header.detail));
            return true;
          case ReplyRecord::refused: {
            const auto* size = take<Le32>(body);
            refused_ |= size != nullptr && *size == 0;
            return size != nullptr && (*size == 0 || on_answer(*size, nullptr));
          }
          case ReplyRecord::located:
            return on_located(body);
        }
        return false;
      });
  if (!queue_.empty()) connection().schedule(*this);
  return sound;
}

// Null `data` stands for bytes that the target refused.
bool Access::on_answer(std::size_t size, const std::byte* data) noexcept {
  ReadQueue::Read read{};
  if (!reads_.take(size, read)) return false;
  Errand* errand = read.errand;
  if (data == nullptr) {
    (errand != nullptr && errand->is_held && !errand->done ? errand->was_refused : refused_) = true;
  } else if (read.to != nullptr) {
    copy_bytes(read.to, {data, size});
  } else if (errand != nullptr && errand->result.base != nullptr) {
    errand->result.write({data, size});
  }
  if (errand != nullptr) {
    errand->result.position += size;
    errand->awaited -= size;
    end_if_over(*errand);
  }
  return true;
}

void Access::end_if_over(Errand& errand) noexcept {
  if (errand.awaited != 0 || errand.queued_hook.is_linked()) return;
  pool_.errands.complete(errand, errand.was_refused ? Errc::not_attached : error_);
  pool_.errands.end(errand);
}

void Access::give_back(Errand& errand) noexcept {
  errand.result.base = nullptr;
  errand.still_to_get = 0;
  if (!std::exchange(errand.borrows, false)) return;
  --borrowers_;
  errand.operands.give_back(connection());
}

void Access::let_go() noexcept {
  dropped_reads_ |= reads_.discard_answers();
  for (Errand& errand : errands_) {
    const bool drops = errand.result.base != nullptr;
    dropped_reads_ |= drops;
    give_back(errand);
    pool_.errands.complete(errand, drops ? failure() : error_);
  }
}

// Without credit, no operation gets past the fast path to be written.
void Access::fail(Errc cause) noexcept {
  error_ = cause;
  requests_.set_credit(0);
  ungranted_hook.unlink();
  for (Errand& errand : queue_) {
    errand.operands.truncate(0);
    errand.target_shape.reset();
  }
  let_go();
  reads_.clear();
  locating_ = nullptr;
  for (auto next = errands_.begin(); next != errands_.end();) {
    Errand& errand = *next++;
    errand.awaited = 0;
    end_if_over(errand);
  }
}

void Access::on_lost(Errc cause) noexcept {
  if (ended_) return;
  fail(cause);
  end();
}

// Whatever the errands attached has been acknowledged, or dropped with the connection.
void Access::end() noexcept {
  while (!queue_.empty()) dequeue(queue_.front());
  described_.reset();
  scheduled.unlink();
  finishing_hook.unlink();
  ended_ = true;
  if (retired_) pool_.free.push_back(this);
}

bool Access::retire() noexcept {
  retired_ = true;
  if (ended_) pool_.free.push_back(this);
  return ended_;
}

}  // namespace oriel::rma
