#include "recovery/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstring>

namespace oriel::recovery {
namespace {

[[noreturn]] void refuse_to(const char* action, const FilePath& path, int cause = errno) {
  const bool is_full = cause == ENOSPC || cause == EDQUOT;
  const char* remedy = is_full ? "; make room, take checkpoints more often, or choose another "
                                 "--recovery-dir"
                       : cause == EFBIG ? "; raise the limit on a file's size (ulimit -f)"
                                        : "";
  refuse_file(path, fmt::format("cannot be {}: {}{}", action,
                                std::generic_category().message(cause), remedy));
}

MappedFile map_whole(const base::Descriptor& file, const FilePath& path, std::size_t size) {
  pools::Mapping mapping = pools::Mapping::of_file(file, size);
  if (mapping.bytes().empty()) refuse_to("mapped", path);
  return MappedFile(std::move(mapping));
}

// The page's records may still be read, so it keeps its contents. One that cannot be read either
// has met no limit but a failing disk, and that ends the process as in any other mapped file.
bool make_private(MutableBytes page) noexcept {
  void* copy =
      ::mmap(nullptr, page.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (copy == MAP_FAILED) return false;
  std::memcpy(copy, page.data(), page.size());
  return ::mremap(copy, page.size(), page.size(), MREMAP_MAYMOVE | MREMAP_FIXED, page.data()) !=
         MAP_FAILED;
}

}  // namespace

MappedFile::MappedFile(pools::Mapping mapping)
    : mapping_(std::move(mapping)),
      guard_(std::make_unique<pools::FaultGuard>(mapping_.bytes(), make_private)) {}

void MappedFile::refuse_lost_writes(const FilePath& path) { refuse_to("written", path, ENOSPC); }

void refuse_file(const FilePath& path, std::string_view problem) {
  throw Error(Errc::log_failed, fmt::format("the recovery file '{}' {}", path.native(), problem));
}

void make_directory(const FilePath& path) {
  if (::mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) refuse_to("made", path);
}

MappedFile create_file(const FilePath& path, std::size_t size) {
  const base::Descriptor file(
      ::open(path.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file) refuse_to("made", path);
  int cause = EINTR;
  while (cause == EINTR) cause = ::posix_fallocate(file.get(), 0, static_cast<off_t>(size));
  if (cause == 0) return map_whole(file, path, size);
  ::unlink(path.c_str());
  refuse_to("written", path, cause);
}

MappedFile open_file(const FilePath& path, const Preamble& preamble, std::size_t min_size) {
  const base::Descriptor file(::open(path.c_str(), O_RDWR | O_CLOEXEC));
  struct stat status {};
  if (!file || ::fstat(file.get(), &status) != 0) refuse_to("opened", path);
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size < min_size) refuse_file(path, "is damaged: it is cut short");
  MappedFile mapping = map_whole(file, path, size);
  const auto& found = *reinterpret_cast<const Preamble*>(mapping.bytes().data());
  if (found.magic != preamble.magic) refuse_file(path, "is damaged, or is not one of Oriel's");
  if (found.version != preamble.version) {
    refuse_file(path, fmt::format("has version {}, and this release reads version {}",
                                  found.version.value(), preamble.version.value()));
  }
  return mapping;
}

void rename_file(const FilePath& from, const FilePath& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) refuse_to("made", to);
}

}  // namespace oriel::recovery
