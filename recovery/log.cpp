#include "recovery/log.hpp"

#include <fmt/core.h>

#include <atomic>
#include <set>

#include "base/call_system.hpp"
#include "base/directory.hpp"
#include "recovery/checksum.hpp"

namespace oriel::recovery {
namespace {

const Preamble log_preamble{{'O', 'R', 'I', 'E', 'L', 'L', 'O', 'G'}};

constexpr std::size_t min_segment_size = 64 << 10;
constexpr std::size_t max_segment_size = 16 << 20;
constexpr std::size_t max_spare_bytes = 256 << 20;

constexpr unsigned offset_bits = 40;
constexpr std::uint64_t has_successor = 1;  // in an offset, which is a multiple of 8

/// Packs an offset with the low bits of its checksum, so that one store writes both.
std::uint64_t with_checksum(std::uint64_t offset) noexcept {
  return offset | std::uint64_t{Checksum().add(offset).value()} << offset_bits;
}

Checksum start_checksum(Number number, const Log::Record& record) noexcept {
  return Checksum().add(number).add(record.kind).add(record.word).add(record.body.size());
}

}  // namespace

struct Log::Header {
  Preamble preamble;
  Le32 crc;  // of `first`
  Le64 first;
  /// Where the last record that was begun starts. Only that record can be torn.
  std::atomic<std::uint64_t> last;

  [[nodiscard]] std::uint64_t marked_offset() const noexcept {
    return last % (std::uint64_t{1} << offset_bits);
  }
  void begin_record(const std::byte* at) noexcept {
    // A kill falls between two instructions, as a signal does, so a compiler barrier suffices.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    last.store(with_checksum(at - reinterpret_cast<std::byte*>(this)), std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
};

Log::Log(FilePath directory) : directory_(std::move(directory)) {
  std::set<FilePath> paths;
  const std::error_code error =
      base::for_each_entry(directory_.c_str(), [&](std::string_view name) {
        if (name.ends_with(".log")) paths.insert(directory_ / name);
        if (name.ends_with(".spare")) ::unlink((directory_ / name).c_str());
      });
  if (error && error != std::errc::no_such_file_or_directory) {
    refuse_file(directory_, "cannot be read: " + error.message());
  }
  for (const FilePath& path : paths) load(path, path == *paths.rbegin());
}

FilePath Log::path_of(Number first) const { return directory_ / fmt::format("{:016x}.log", first); }

Log::Record Log::record_at(const std::byte* at) noexcept {
  const auto& header = *reinterpret_cast<const RecordHeader*>(at);
  return {header.kind, header.word, {at + sizeof header, header.size}};
}

// The number is in the checksum, so that nothing from a file's earlier use passes for a record.
bool Log::is_intact(Bytes rest, Number number) noexcept {
  const std::byte* start = rest.data();
  const auto* header = take<RecordHeader>(rest);
  if (header == nullptr || header->size > rest.size() / 8 * 8) return false;
  const Record record = record_at(start);
  return header->crc == start_checksum(number, record).add(record.body).value();
}

void Log::load(const FilePath& path, bool is_last) {
  MappedFile file = open_file(path, log_preamble, sizeof(Header));
  header_ = reinterpret_cast<Header*>(file.bytes().data());
  const Number first = header_->first;
  const std::size_t last = header_->marked_offset() & ~has_successor;
  if (header_->crc != Checksum().add(first).value() ||
      header_->last != with_checksum(header_->marked_offset()) || path != path_of(first) ||
      first < end_) {
    refuse_file(path, "is damaged in its header");
  }
  end_ = first;
  free_space_ = file.bytes().subspan(sizeof(Header));
  const std::byte* newest = free_space_.data();
  for (std::size_t offset = sizeof(Header); offset <= last; ++end_) {
    if (!is_intact(free_space_, end_)) {
      if (offset != last || !is_last || (header_->marked_offset() & has_successor) != 0) {
        refuse_file(path, fmt::format("is damaged in record {}, at byte {}", end_, offset));
      }
      header_->begin_record(newest);
      was_torn_ = true;
      break;
    }
    newest = free_space_.data();
    const std::size_t size = footprint(record_at(newest).body.size());
    free_space_ = free_space_.subspan(size);
    offset += size;
  }
  if (is_last && (header_->marked_offset() & has_successor) != 0) {
    refuse_file(path_of(end_), "is missing");
  }
  file.check_written(path);
  file_ = &(segments_[first] = {std::move(file), end_}).file;
}

[[gnu::noinline]] Bytes Log::append(const Record& record) {
  const std::size_t size = footprint(record.body.size());
  if (size > free_space_.size()) [[unlikely]]
    base::call_system([this, size] { add_segment(size); });
  std::byte* body = free_space_.data() + sizeof(RecordHeader);
  header_->begin_record(free_space_.data());
  const std::uint32_t crc = start_checksum(end_, record).add(record.body, body).value();
  new (free_space_.data()) RecordHeader{crc, record.kind, record.word, record.body.size()};
  file_->check_written(directory_);
  free_space_ = free_space_.subspan(size);
  __builtin_prefetch(free_space_.data() + std::min<std::size_t>(free_space_.size(), 256), 1);
  ++end_;
  return {body, record.body.size()};
}

// Dropped files are reused, because the page faults in a new file cost several times as much as the
// copy.
Log::Spare Log::take_spare(std::size_t min_size) {
  for (auto spare = spares_.begin(); spare != spares_.end(); ++spare) {
    if (spare->file.bytes().size() < min_size) continue;
    Spare taken = std::move(*spare);
    spares_.erase(spare);
    return taken;
  }
  std::size_t kept = 0;
  for (const auto& [first, segment] : segments_) {
    if ((kept += segment.file.bytes().size()) >= max_segment_size) break;
  }
  const std::size_t size = std::clamp(kept, min_segment_size, max_segment_size);
  make_directory(directory_);
  const FilePath path = directory_ / "new.spare";
  return {create_file(path, std::max(size, min_size)), path};
}

// A last segment that is still empty has the same name as the new one, which replaces it.
[[gnu::noinline]] void Log::add_segment(std::size_t min_room) {
  Spare spare = take_spare(sizeof(Header) + min_room);
  const MutableBytes bytes = spare.file.bytes();
  auto* header = new (bytes.data())
      Header{log_preamble, Checksum().add(end_).value(), end_, with_checksum(sizeof(Header))};
  spare.file.check_written(spare.path);
  rename_file(spare.path, path_of(end_));
  if (!segments_.empty()) {
    segments_.rbegin()->second.end = end_;
    header_->last = with_checksum(header_->marked_offset() | has_successor);
    file_->check_written(directory_);
  }
  file_ = &(segments_[end_] = {std::move(spare.file), end_}).file;
  header_ = header;
  free_space_ = bytes.subspan(sizeof(Header));
  cursor_ = nullptr;
}

Number Log::next_kept(Number from) const noexcept {
  const auto after = segments_.upper_bound(from);
  if (after == segments_.end()) return std::min(from, end_);
  return after != segments_.begin() && from < std::prev(after)->second.end ? from : after->first;
}

std::optional<Log::Record> Log::find(Number number) {
  if (number >= end_ || next_kept(number) != number) return std::nullopt;
  const auto& [first, segment] = *std::prev(segments_.upper_bound(number));
  if (cursor_ == nullptr || cursor_number_ < first || cursor_number_ > number) {
    cursor_number_ = first;
    cursor_ = segment.file.bytes().data() + sizeof(Header);
  }
  for (; cursor_number_ < number; ++cursor_number_)
    cursor_ += footprint(record_at(cursor_).body.size());
  return record_at(cursor_);
}

// Keeps as many spare files as it has just freed, and two more, since the interval up to the next
// checkpoint is likely to need about as many.
void Log::drop(const NumberSet& unneeded) {
  std::size_t freed = 0;
  for (auto next = segments_.begin();
       next != segments_.end() && std::next(next) != segments_.end();) {
    if (next_missing(unneeded, next->first) < next->second.end) {
      ++next;
      continue;
    }
    base::call_system([&] {
      FilePath path = path_of(next->first).replace_extension(".spare");
      rename_file(path_of(next->first), path);
      spares_.emplace_back(Spare{{}, std::move(path)}).file = std::move(next->second.file);
    });
    next = segments_.erase(next);
    cursor_ = nullptr;
    ++freed;
  }
  std::size_t bytes = 0;
  for (const Spare& spare : spares_) bytes += spare.file.bytes().size();
  for (; freed != 0 && (spares_.size() > freed + 2 || bytes > max_spare_bytes);
       spares_.pop_front()) {
    bytes -= spares_.front().file.bytes().size();
    ::unlink(spares_.front().path.c_str());
  }
}

}  // namespace oriel::recovery
