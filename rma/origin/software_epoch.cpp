// A software access's life: the lock, replies, failure and the end.
#include "rma/origin/software_epoch.hpp"

namespace oriel::rma {
namespace {

using transport::RecordHeader;

constexpr std::int64_t unlimited_credit = std::numeric_limits<std::int64_t>::max();

}  // namespace

void SoftwareEpoch::open(Rank target, LockKind kind, const WindowConfig& config) {
  begin(target, kind, config);
  reads_.clear();
  placed_ = true;  // the request and later messages share a connection
  requests_.set_credit(granted_ ? unlimited_credit : static_cast<std::int64_t>(config.credit));
  requests_.set_coalescing_size(config.coalescing_size);
  if (const Errc cause = connection().error(); cause != success) on_lost(cause);
}

bool SoftwareEpoch::on_replies(Bytes records) {
  const bool sound =
      transport::for_each<RecordHeader>(records, [this](const RecordHeader& header, Bytes body) {
        if (ended_) return false;
        switch (static_cast<ReplyRecord>(header.kind)) {
          case ReplyRecord::granted:
            granted_ = true;
            has_overtaken_ = header.detail != 0 && kind_ == LockKind::overtaking;
            ungranted_hook.unlink();
            if (error_ == success) requests_.set_credit(unlimited_credit);
            return true;
          case ReplyRecord::data:
            return on_answer(Answer::given, body.size(), body.data());
          case ReplyRecord::flushed:
            return ++flushes_answered_ <= flushes_asked_;
          case ReplyRecord::unlocked:
            if (!unlocking_ || !reads_.empty() || locating_ != nullptr) return false;
            end();
            return true;
          case ReplyRecord::failed: {
            const auto cause = static_cast<Errc>(header.detail);
            if (cause < Errc::timed_out || (cause == Errc::timed_out && !is_cancelled_))
              return false;
            fail(cause);
            return true;
          }
          case ReplyRecord::refused: {
            const auto* size = take<Le32>(body);
            refused_ |= size != nullptr && *size == 0;
            return size != nullptr && (*size == 0 || on_answer(Answer::refused, *size));
          }
          case ReplyRecord::located:
            return on_located(body);
          case ReplyRecord::placed: {
            const auto* size = take<Le32>(body);
            return size != nullptr && on_answer(Answer::placed, *size);
          }
        }
        return false;
      });
  if (!queue_.empty()) connection().schedule(*this);
  return sound;
}

bool SoftwareEpoch::on_answer(Answer answer, std::size_t size, const std::byte* data) noexcept {
  ReadQueue::Read read{};
  if (!reads_.take(size, read)) return false;
  SoftwareOp* errand = read.errand;
  if (answer == Answer::placed) [[unlikely]] {
    if (errand == nullptr || !errand->is_expected) return false;
  } else if (answer == Answer::refused) {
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

void SoftwareEpoch::end_if_over(SoftwareOp& errand) noexcept {
  if (errand.awaited != 0 || errand.queued_hook.is_linked()) return;
  pool_.errands.complete(errand, errand.was_refused ? Errc::not_attached : error_);
  errand.result_typemap.reset();
  pool_.errands.end(errand);
}

void SoftwareEpoch::give_back(PendingOp& given) noexcept {
  auto& errand = static_cast<SoftwareOp&>(given);
  if (errand.is_expected && errand.result.base != nullptr)
    connection().bulk().revoke_buffers(flow());
  errand.result.base = nullptr;
  errand.still_to_get = 0;
  if (!std::exchange(errand.borrows, false)) return;
  --borrowers_;
  errand.operands.release_buffer(connection());
  if (!errand.operands.rest().empty()) bar_passing(errand);
}

void SoftwareEpoch::return_buffers() noexcept {
  dropped_reads_ |= reads_.discard_answers();
  for (PendingOp& running : errands_) {
    auto& errand = static_cast<SoftwareOp&>(running);
    const bool drops = errand.result.base != nullptr;
    dropped_reads_ |= drops;
    give_back(errand);
    pool_.errands.complete(errand, drops ? failure() : error_);
  }
}

// Without credit, no operation gets past the fast path to be written.
void SoftwareEpoch::fail(Errc cause) noexcept {
  error_ = cause;
  requests_.set_credit(0);
  ungranted_hook.unlink();
  for (SoftwareOp& errand : queue_) {
    errand.operands.truncate(0);
    errand.target_typemap.reset();
  }
  return_buffers();
  reads_.clear();
  locating_ = nullptr;
  for (auto next = errands_.begin(); next != errands_.end();) {
    auto& errand = static_cast<SoftwareOp&>(*next++);
    errand.awaited = 0;
    end_if_over(errand);
  }
}

void SoftwareEpoch::on_lost(Errc cause) noexcept {
  if (ended_) return;
  fail(cause);
  end();
}

// Whatever the errands attached has been acknowledged, or dropped with the connection.
void SoftwareEpoch::end() noexcept {
  while (!queue_.empty()) dequeue(queue_.front());
  described_.reset();
  scheduled.unlink();
  mark_ended();
}

}  // namespace oriel::rma
