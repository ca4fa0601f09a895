// Applying puts, gets and atomics at the target. Every field comes from the wire, and is checked.
#include "rma/target/target_epoch.hpp"

namespace oriel::rma {
namespace {

using transport::RecordHeader;

bool has_answer(RequestRecord record) {
  return record == RequestRecord::get || record >= RequestRecord::get_accumulate;
}

// How many of the window's bytes the record covers. Nothing if it is malformed.
std::optional<std::size_t> size_of(const OpHeader& op_header, Bytes body,
                                   const transport::Connection& connection) {
  const std::size_t element = datatype::size_of(op_header.element);
  std::size_t size = body.size();
  if (op_header.record == RequestRecord::get || op_header.record == RequestRecord::locate) {
    const auto* field = take<Le32>(body);
    if (field == nullptr || (op_header.record == RequestRecord::get && *field > max_get_size)) {
      return std::nullopt;
    }
    size = *field;
  } else if (op_header.record == RequestRecord::put_zero_copy) {
    size = connection.bulk().reads_synchronously() ? connection.bulk().remote_buffer_size() : 0;
  } else if (op_header.record == RequestRecord::compare_swap) {
    if (size != 2 * element || !datatype::is_integer(op_header.element)) return std::nullopt;
    size = element;
  }
  const bool is_valid =
      !op_header.is_atomic() ||
      ((size & (element - 1)) == 0 && datatype::supports(op_header.element, op_header.reduction));
  return is_valid && size != 0 ? std::optional(size) : std::nullopt;
}

bool fits_typemap(const datatype::Typemap& typemap, const OpHeader& op_header,
                  std::uint64_t position) {
  const std::size_t element = datatype::size_of(op_header.element);
  const bool must_be_contiguous = op_header.record == RequestRecord::put_zero_copy ||
                                  op_header.record == RequestRecord::locate ||
                                  op_header.record == RequestRecord::compare_swap;
  return !must_be_contiguous && op_header.extent == typemap.extent() &&
         (!op_header.is_atomic() || (typemap.keeps_whole(element) && position % element == 0));
}

}  // namespace

// Replies are copied, never sent zero-copy: the next record may change the window, or unlock it.
template <class Fill>
void TargetEpoch::reply_with(std::size_t size, Fill fill) {
  for (std::size_t done = 0; done < size;) {
    const std::size_t piece =
        replies_.make_room_for_piece(sizeof(RecordHeader), size - done, transport::IfFull::queue);
    std::byte* at = replies_.claim(sizeof(RecordHeader) + piece);
    fill(MutableBytes(transport::write_header(at, ReplyRecord::data, piece), piece), done);
    done += piece;
  }
}

bool TargetEpoch::apply(const RecordHeader& header, Bytes body) {
  const auto record = static_cast<RequestRecord>(header.kind);
  if (record == RequestRecord::flush) {
    replies_.post(ReplyRecord::flushed, 0);
    return true;
  }
  if (record == RequestRecord::unlock) {
    on_unlock();
    return true;
  }
  if (record == RequestRecord::describe) return on_description(body);
  if (record == RequestRecord::cancel) return on_cancel_record(body);
  if (record == RequestRecord::mark_consistent) {
    if (repairs_) region_->lock.set_owner_died(false);
    return repairs_;
  }

  const auto* field = take<Address>(body);
  if (field == nullptr || record < RequestRecord::put || record > RequestRecord::compare_swap) {
    return false;
  }
  OpHeader op_header{record, static_cast<Element>(header.detail), field->reduction, field->form,
                     field->offset};
  Cursor cursor;
  if (op_header.form != Form::plain) {
    const auto* op_extent = take<OpExtent>(body);
    if (op_extent == nullptr || op_header.form > Form::typemap) return false;
    cursor.position = op_extent->position;
    op_header.extent = op_extent->extent;
  }
  const std::optional<std::size_t> size = size_of(op_header, body, replies_.connection());
  if (!size) return false;
  if (op_header.form == Form::plain) op_header.extent = *size;
  std::uint64_t covered = op_header.extent;
  if (op_header.form == Form::typemap) {
    if (!typemap_ || !fits_typemap(*typemap_, op_header, cursor.position)) return false;
    cursor.typemap = &*typemap_;
    covered = typemap_->size();
  }
  if (!lies_within(cursor.position, *size, covered)) return false;

  const bool only_reads = record == RequestRecord::get || record == RequestRecord::locate;
  if (only_reads || may_write_) cursor.base = find(op_header.offset, op_header.extent);
  if (cursor.base != nullptr) return operate(op_header, cursor, body, *size);
  refuse(record, *size);
  return true;
}

bool TargetEpoch::operate(const OpHeader& op_header, Cursor cursor, Bytes body, std::size_t size) {
  const Atomics& atomics = region_->atomics;
  transport::Connection& connection = replies_.connection();
  const auto combine = [&](std::size_t done, std::size_t piece, std::byte* before) {
    const bool has_operands = op_header.reduction != Reduction::no_op;
    atomics.combine(op_header.element, op_header.reduction, cursor.after(done),
                    has_operands ? body.data() + done : nullptr, piece, before);
  };
  switch (op_header.record) {
    case RequestRecord::put:
      cursor.write(body);
      return true;
    case RequestRecord::put_zero_copy:
      // If this fails, the same record comes again.
      static_cast<void>(connection.bulk().fetch({cursor.base + cursor.position, size}));
      return true;
    case RequestRecord::locate: {
      const auto address = reinterpret_cast<std::uintptr_t>(cursor.base + cursor.position);
      replies_.post(ReplyRecord::located, 0,
                    Le64(connection.bulk().invites_remote_read() ? address : 0));
      return true;
    }
    case RequestRecord::accumulate:
      combine(0, size, nullptr);
      return true;
    case RequestRecord::get:
    case RequestRecord::get_accumulate:
      reply_with(size, [&](MutableBytes piece, std::size_t done) {
        op_header.is_atomic() ? combine(done, piece.size(), piece.data())
                              : cursor.after(done).read(piece);
      });
      return !connection.exceeds_queue_limit();
    case RequestRecord::compare_swap:
      reply_with(size, [&](MutableBytes before, std::size_t) {
        atomics.compare_swap(size, cursor.base + cursor.position, body.data(), before.data());
      });
      return true;
    default:
      return false;
  }
}

bool TargetEpoch::on_description(Bytes body) {
  const auto* field = take<Le32>(body);
  if (field == nullptr) return false;
  const std::size_t length = *field;
  if (length > datatype::Typemap::longest_description ||
      description_.size() + body.size() > length) {
    return false;
  }
  description_.insert(description_.end(), body.begin(), body.end());
  if (description_.size() < length) return true;
  typemap_ = datatype::Typemap::parse(description_);
  description_.clear();
  return typemap_.has_value();
}

// An origin cannot know what is attached, so in a dynamic window only this operation fails, and the
// epoch goes on.
void TargetEpoch::refuse(RequestRecord record, std::size_t size) {
  if (!may_write_ && record != RequestRecord::get) return fail(Errc::read_only);
  if (!region_->attached) return fail(Errc::out_of_range);
  if (record == RequestRecord::locate) return replies_.post(ReplyRecord::located, 0, Le64(0));
  replies_.post(ReplyRecord::refused, 0,
                Le32(has_answer(record) ? static_cast<std::uint32_t>(size) : 0));
}

}  // namespace oriel::rma
