// A software epoch's progress: the lock, replies, failure and the end.
#include "rma/origin/software_epoch.hpp"

namespace oriel::rma {
namespace {

using transport::RecordHeader;

constexpr std::int64_t unlimited_credit = std::numeric_limits<std::int64_t>::max();

}  // namespace

void SoftwareEpoch::open(Rank target, LockKind kind, const WindowConfig& config) {
  begin(target, kind, config);
  reads_.clear();
  enqueued_ = true;  // the request and later messages share a connection
  requests_.set_credit(granted_ ? unlimited_credit : static_cast<std::int64_t>(config.credit));
  requests_.set_coalescing_size(config.coalescing_size);
  if (const Errc cause = connection().error(); cause != success) on_lost(cause);
}

bool SoftwareEpoch::on_replies(Bytes records) {
  const bool is_valid =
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
  return is_valid;
}

bool SoftwareEpoch::on_answer(Answer answer, std::size_t size, const std::byte* data) noexcept {
  ReadQueue::Read read{};
  if (!reads_.take(size, read)) return false;
  SoftwareOp* op = read.op;
  if (answer == Answer::placed) [[unlikely]] {
    if (op == nullptr || !op->is_expected) return false;
  } else if (answer == Answer::refused) {
    (op != nullptr && op->is_held && !op->done ? op->was_refused : refused_) = true;
  } else if (read.to != nullptr) {
    copy_bytes(read.to, {data, size});
  } else if (op != nullptr && op->result.base != nullptr) {
    op->result.write({data, size});
  }
  if (op != nullptr) {
    op->result.position += size;
    op->awaited -= size;
    end_if_over(*op);
  }
  return true;
}

void SoftwareEpoch::end_if_over(SoftwareOp& op) noexcept {
  if (op.awaited != 0 || op.queued_hook.is_linked()) return;
  pool_.ops.complete(op, op.was_refused ? Errc::not_attached : error_);
  op.result_typemap.reset();
  pool_.ops.end(op);
}

void SoftwareEpoch::return_buffers_of(PendingOp& pending) noexcept {
  auto& op = static_cast<SoftwareOp&>(pending);
  if (op.is_expected && op.result.base != nullptr) connection().bulk().revoke_buffers(flow());
  op.result.base = nullptr;
  op.still_to_get = 0;
  if (!std::exchange(op.borrows, false)) return;
  --borrowers_;
  op.operands.release_buffer(connection());
  if (!op.operands.rest().empty()) block_eager(op);
}

void SoftwareEpoch::return_buffers() noexcept {
  dropped_reads_ |= reads_.discard_answers();
  for (PendingOp& running : ops_) {
    auto& op = static_cast<SoftwareOp&>(running);
    const bool drops = op.result.base != nullptr;
    dropped_reads_ |= drops;
    return_buffers_of(op);
    pool_.ops.complete(op, drops ? failure() : error_);
  }
}

// Taking away the credit closes the fast paths, which do not look at `error_`.
void SoftwareEpoch::fail(Errc cause) noexcept {
  set_error(cause);
  requests_.set_credit(0);
  ungranted_hook.unlink();
  for (SoftwareOp& op : queue_) {
    op.operands.truncate(0);
    op.target_typemap.reset();
  }
  return_buffers();
  reads_.clear();
  locating_ = nullptr;
  for (auto next = ops_.begin(); next != ops_.end();) {
    auto& op = static_cast<SoftwareOp&>(*next++);
    op.awaited = 0;
    end_if_over(op);
  }
}

void SoftwareEpoch::on_lost(Errc cause) noexcept {
  if (ended_) return;
  fail(cause);
  end();
}

// Every zero-copy segment of the operations has been acknowledged, or dropped with the connection.
void SoftwareEpoch::end() noexcept {
  while (!queue_.empty()) dequeue(queue_.front());
  described_.reset();
  scheduled.unlink();
  mark_ended();
}

}  // namespace oriel::rma
