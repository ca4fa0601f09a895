// Numbered records in a directory of mapped files. A record outlives its process as soon as it has
// been appended, which takes a system call only when a file is full.
#pragma once

#include <list>
#include <map>
#include <optional>

#include <boost/align/align_up.hpp>
#include "recovery/files.hpp"
#include "recovery/number_set.hpp"

namespace oriel::recovery {

/// Failures throw `log_failed`.
class Log {
 public:
  struct Record {
    std::uint32_t kind;
    std::uint64_t word;
    Bytes body;  ///< Valid until the record is dropped.
  };

  /// Checks whatever is in `directory`, and drops a torn last record. The first append makes the
  /// directory.
  explicit Log(FilePath directory);

  [[nodiscard]] const FilePath& directory() const noexcept { return directory_; }
  /// The number that the next record gets.
  [[nodiscard]] Number end() const noexcept { return end_; }
  [[nodiscard]] bool was_torn() const noexcept { return was_torn_; }

  /// Returns where the body now lies.
  Bytes append(const Record& record);

  /// Nothing if it has been dropped. Ascending numbers take constant time.
  std::optional<Record> find(Number number);
  /// The least number from `from` on that has not been dropped, or `end`.
  [[nodiscard]] Number next_kept(Number from) const noexcept;
  /// Frees each file, except the last, that holds only `unneeded` records.
  void drop(const NumberSet& unneeded);

 private:
  struct Header;
  struct RecordHeader {
    Le32 crc;
    Le32 kind;
    Le64 word;
    Le64 size;
  };
  struct Segment {
    MappedFile file;
    Number end = 0;
  };
  struct Spare {
    MappedFile file;
    FilePath path;
  };

  static constexpr std::size_t footprint(std::size_t body_size) noexcept {
    return sizeof(RecordHeader) + boost::alignment::align_up(body_size, 8);
  }
  static Record record_at(const std::byte* at) noexcept;
  static bool is_intact(Bytes rest, Number number) noexcept;

  [[nodiscard]] FilePath path_of(Number first) const;
  void load(const FilePath& path, bool is_last);
  Spare take_spare(std::size_t min_size);
  void add_segment(std::size_t min_room);

  FilePath directory_;
  std::map<Number, Segment> segments_;  // by first number; the last one's `end` is `end_`
  std::list<Spare> spares_;             // oldest first
  Number end_ = 0;
  bool was_torn_ = false;
  // These three are the last segment's.
  const MappedFile* file_ = nullptr;
  Header* header_ = nullptr;
  MutableBytes free_space_;

  Number cursor_number_ = 0;
  const std::byte* cursor_ = nullptr;
};

}  // namespace oriel::recovery
