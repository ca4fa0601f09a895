// What recovery's files have in common. Every failure throws `log_failed`, and names the file.
#pragma once

#include <array>
#include <boost/endian/arithmetic.hpp>
#include <filesystem>
#include <memory>
#include <string_view>

#include "pools/fault_guard.hpp"
#include "pools/mapping.hpp"

namespace oriel::recovery {

using Le32 = boost::endian::little_uint32_t;
using Le64 = boost::endian::little_uint64_t;
using FilePath = std::filesystem::path;

inline constexpr std::uint32_t format_version = 1;

/// Each file starts with one.
struct Preamble {
  std::array<char, 8> magic;
  Le32 version = format_version;
};
static_assert(sizeof(Preamble) == 12);

[[noreturn]] void refuse_file(const FilePath& path, std::string_view problem);

/// A copy-on-write disk does not honour reserved blocks, so it can refuse a write to any page of a
/// mapped file. That page then becomes this process's own copy, and the write goes there.
class MappedFile {
 public:
  MappedFile() noexcept = default;
  explicit MappedFile(pools::Mapping mapping);
  MappedFile(MappedFile&&) noexcept = default;
  /// Swaps, as `Mapping` does, so that no guard outlives its mapping.
  MappedFile& operator=(MappedFile&& other) noexcept {
    std::swap(mapping_, other.mapping_);
    std::swap(guard_, other.guard_);
    return *this;
  }
  ~MappedFile() = default;

  [[nodiscard]] MutableBytes bytes() const noexcept { return mapping_.bytes(); }
  /// Whether some write has not reached the file.
  [[nodiscard]] bool has_lost_writes() const noexcept { return guard_->has_faulted(); }
  /// Throws if so. `path` is for the message.
  void check_written(const FilePath& path) const {
    if (has_lost_writes()) [[unlikely]]
      refuse_lost_writes(path);
  }

 private:
  [[noreturn]] static void refuse_lost_writes(const FilePath& path);

  pools::Mapping mapping_;
  std::unique_ptr<pools::FaultGuard> guard_;
};

/// Only its owner may enter it. It may exist already.
void make_directory(const FilePath& path);
/// A zero-filled file that only its owner may read. Its blocks are reserved, so that most disks can
/// be full only here.
MappedFile create_file(const FilePath& path, std::size_t size);
/// A file that starts with `preamble`, and has at least `min_size` bytes.
MappedFile open_file(const FilePath& path, const Preamble& preamble, std::size_t min_size);
void rename_file(const FilePath& from, const FilePath& to);

}  // namespace oriel::recovery
