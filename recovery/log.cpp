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

constexpr std::size_t least_segment = 64 << 10;
constexpr std::size_t largest_usual_segment = 16 << 20;
constexpr std::size_t most_spare_bytes = 256 << 20;

constexpr unsigned offset_bits = 40;
constexpr std::uint64_t has_successor = 1;  // in an offset, which is a multiple of 8

/// An offset below the low bits of its checksum, so that one store writes both.
std::uint64_t sealed(std::uint64_t offset) noexcept {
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
  /// Where the last record that was begun starts. Those before it are whole.
  std::atomic<std::uint64_t> last;

  [[nodiscard]] std::uint64_t marked_offset() const noexcept {
    return last % (std::uint64_t{1} << offset_bits);
  }
  void begin_record(const std::byte* at) noexcept {
    // A kill comes between two instructions, as a signal does.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    last.store(sealed(at - reinterpret_cast<std::byte*>(this)), std::memory_order_relaxed);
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
bool Log::is_whole(Bytes rest, Number number) noexcept {
  const std::byte* start = rest.data();
  const auto* header = take<RecordHeader>(rest);
  if (header == nullptr || header->size > rest.size() / 8 * 8) return false;
  const Record record = record_at(start);
  return header->crc == start_checksum(number, record).add(record.body).value();
}

void Log::load(const FilePath& path, bool is_last) {
  pools::Mapping mapping = open_file(path, log_preamble, sizeof(Header));
  header_ = reinterpret_cast<Header*>(mapping.bytes().data());
  const Number first = header_->first;
  const std::size_t last = header_->marked_offset() & ~has_successor;
  if (header_->crc != Checksum().add(first).value() ||
      header_->last != sealed(header_->marked_offset()) || path != path_of(first) || first < end_) {
    refuse_file(path, "is damaged in its header");
  }
  end_ = first;
  room_ = mapping.bytes().subspan(sizeof(Header));
  const std::byte* newest = room_.data();
  for (std::size_t offset = sizeof(Header); offset <= last; ++end_) {
    if (!is_whole(room_, end_)) {
      if (offset != last || !is_last || (header_->marked_offset() & has_successor) != 0) {
        refuse_file(path, fmt::format("is damaged in record {}, at byte {}", end_, offset));
      }
      header_->begin_record(newest);
      was_torn_ = true;
      break;
    }
    newest = room_.data();
    const std::size_t size = footprint(record_at(newest).body.size());
    room_ = room_.subspan(size);
    offset += size;
  }
  if (is_last && (header_->marked_offset() & has_successor) != 0) {
    refuse_file(path_of(end_), "is missing");
  }
  segments_[first] = {std::move(mapping), end_};
}

[[gnu::noinline]] Bytes Log::append(const Record& record) {
  const std::size_t size = footprint(record.body.size());
  if (size > room_.size()) [[unlikely]]
    base::call_system([this, size] { add_segment(size); });
  std::byte* body = room_.data() + sizeof(RecordHeader);
  header_->begin_record(room_.data());
  const std::uint32_t crc = start_checksum(end_, record).add(record.body, body).value();
  new (room_.data()) RecordHeader{crc, record.kind, record.word, record.body.size()};
  room_ = room_.subspan(size);
  __builtin_prefetch(room_.data() + std::min<std::size_t>(room_.size(), 256), 1);
  ++end_;
  return {body, record.body.size()};
}

// Pages that have been written before take no faults, which cost several times as much as the copy.
Log::Spare Log::take_spare(std::size_t least_size) {
  for (auto spare = spares_.begin(); spare != spares_.end(); ++spare) {
    if (spare->mapping.bytes().size() < least_size) continue;
    Spare taken = std::move(*spare);
    spares_.erase(spare);
    return taken;
  }
  std::size_t kept = 0;
  for (const auto& [first, segment] : segments_) {
    if ((kept += segment.mapping.bytes().size()) >= largest_usual_segment) break;
  }
  const std::size_t size = std::clamp(kept, least_segment, largest_usual_segment);
  make_directory(directory_);
  const FilePath path = directory_ / "new.spare";
  return {create_file(path, std::max(size, least_size)), path};
}

// A last segment that is still empty has the new one's name, and makes way for it.
[[gnu::noinline]] void Log::add_segment(std::size_t least_room) {
  Spare spare = take_spare(sizeof(Header) + least_room);
  const MutableBytes bytes = spare.mapping.bytes();
  auto* header = new (bytes.data())
      Header{log_preamble, Checksum().add(end_).value(), end_, sealed(sizeof(Header))};
  rename_file(spare.path, path_of(end_));
  if (!segments_.empty()) {
    segments_.rbegin()->second.end = end_;
    header_->last = sealed(header_->marked_offset() | has_successor);
  }
  segments_[end_] = {std::move(spare.mapping), end_};
  header_ = header;
  room_ = bytes.subspan(sizeof(Header));
  found_ = nullptr;
}

Number Log::next_kept(Number from) const noexcept {
  const auto after = segments_.upper_bound(from);
  if (after == segments_.end()) return std::min(from, end_);
  return after != segments_.begin() && from < std::prev(after)->second.end ? from : after->first;
}

std::optional<Log::Record> Log::find(Number number) {
  if (number >= end_ || next_kept(number) != number) return std::nullopt;
  const auto& [first, segment] = *std::prev(segments_.upper_bound(number));
  if (found_ == nullptr || found_number_ < first || found_number_ > number) {
    found_number_ = first;
    found_ = segment.mapping.bytes().data() + sizeof(Header);
  }
  for (; found_number_ < number; ++found_number_)
    found_ += footprint(record_at(found_).body.size());
  return record_at(found_);
}

// As many stay as spares as have just been freed, and two more: the next stretch between two
// checkpoints is likely to need that.
void Log::drop(const NumberSet& needless) {
  std::size_t freed = 0;
  for (auto next = segments_.begin();
       next != segments_.end() && std::next(next) != segments_.end();) {
    if (needless.next_missing(next->first) < next->second.end) {
      ++next;
      continue;
    }
    base::call_system([&] {
      FilePath path = path_of(next->first).replace_extension(".spare");
      rename_file(path_of(next->first), path);
      spares_.emplace_back(Spare{{}, std::move(path)}).mapping = std::move(next->second.mapping);
    });
    next = segments_.erase(next);
    found_ = nullptr;
    ++freed;
  }
  std::size_t bytes = 0;
  for (const Spare& spare : spares_) bytes += spare.mapping.bytes().size();
  for (; freed != 0 && (spares_.size() > freed + 2 || bytes > most_spare_bytes);
       spares_.pop_front()) {
    bytes -= spares_.front().mapping.bytes().size();
    ::unlink(spares_.front().path.c_str());
  }
}

}  // namespace oriel::recovery
