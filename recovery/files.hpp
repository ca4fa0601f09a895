// What recovery's files have in common. Every failure throws `log_failed`, and names the file.
#pragma once

#include <array>
#include <boost/endian/arithmetic.hpp>
#include <filesystem>
#include <string_view>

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

/// Only its owner may enter it. It may exist already.
void make_directory(const FilePath& path);
/// A zero-filled file that only its owner may read. Its blocks are reserved, so that a full disk is
/// an error here and not a SIGBUS later.
pools::Mapping create_file(const FilePath& path, std::size_t size);
/// A file that starts with `preamble`, and has at least `min_size` bytes.
pools::Mapping open_file(const FilePath& path, const Preamble& preamble, std::size_t min_size);
void rename_file(const FilePath& from, const FilePath& to);

}  // namespace oriel::recovery
