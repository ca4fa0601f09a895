// Memory that cannot be backed is refused when it is mapped, and does not raise SIGBUS later.
#include "pools/mapping.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <algorithm>
#include <fstream>

#include "dataplane/daemon/client_memory.hpp"
#include "pools/arena.hpp"
#include "pools/segment.hpp"
#include "tests/scratch.hpp"

namespace oriel::pools {
namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20;

std::size_t allocated_bytes(const base::Descriptor& file) {
  struct stat status {};
  EXPECT_EQ(::fstat(file.get(), &status), 0);
  return status.st_blocks * 512;
}

/// Moves the test's thread to a mount namespace of its own, and back.
class PrivateMounts : public ::testing::Test {
 protected:
  void SetUp() override {
    if (::unshare(CLONE_NEWNS) != 0) GTEST_SKIP() << "a mount namespace needs root";
    ASSERT_EQ(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), 0);
    ASSERT_EQ(::mount("small", scratch.path.c_str(), "tmpfs", 0, "size=1m"), 0);
  }

  void TearDown() override {
    if (IsSkipped()) return;
    EXPECT_EQ(::setns(outer_.get(), CLONE_NEWNS), 0);
    std::filesystem::current_path(directory_);
  }

  base::Descriptor sparse_file(const char* name, std::size_t size) const {
    base::Descriptor file(::open((scratch.path / name).c_str(), O_RDWR | O_CREAT, 0600));
    EXPECT_EQ(::ftruncate(file.get(), static_cast<off_t>(size)), 0);
    return file;
  }

  /// Changes only what this thread reads. The lab tests the kernel's real policy.
  void show_overcommit_policy(int policy) const {
    const std::filesystem::path file = scratch.path / "policy";
    std::ofstream(file) << policy << '\n';
    ASSERT_EQ(::mount(file.c_str(), "/proc/sys/vm/overcommit_memory", nullptr, MS_BIND, nullptr),
              0);
  }

  test::Scratch scratch;

 private:
  base::Descriptor outer_{::open("/proc/thread-self/ns/mnt", O_RDONLY | O_CLOEXEC)};
  std::filesystem::path directory_ = std::filesystem::current_path();
};

TEST_F(PrivateMounts, AFileWhoseHolesDoNotFitOnItsDiskIsNotMapped) {
  const Mapping first = Mapping::of_file(sparse_file("first", mebibyte), mebibyte);
  ASSERT_EQ(first.bytes().size(), mebibyte);
  const base::Descriptor second = sparse_file("second", mebibyte);
  EXPECT_TRUE(Mapping::of_file(second, mebibyte).bytes().empty());
  EXPECT_EQ(errno, ENOSPC);
  std::ranges::fill(first.bytes(), std::byte{1});
}

// The small disk stands for the commit limit.
TEST_F(PrivateMounts, AClientsPagesThatCannotBeBackedAreStoodInForWithFewMappings) {
  base::Descriptor file = sparse_file("client", mebibyte);
  Mapping mapping = Mapping::of_file(file, mebibyte);
  const dataplane::ClientMemory memory(std::move(file), std::move(mapping));
  std::ranges::fill(memory.bytes(), std::byte{1});
  EXPECT_FALSE(memory.has_faulted());

  ASSERT_EQ(
      ::fallocate(memory.segment().get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, mebibyte),
      0);
  const Mapping filler = Mapping::of_file(sparse_file("filler", mebibyte), mebibyte);
  std::ranges::fill(memory.bytes(), std::byte{2});
  EXPECT_TRUE(memory.has_faulted());
  std::ifstream maps("/proc/self/maps");
  int stand_ins = 0;
  for (std::string line; std::getline(maps, line);)
    stand_ins += line.find("oriel-spare") != std::string::npos ? 1 : 0;
  EXPECT_LT(stand_ins, 100);
}

TEST_F(PrivateMounts, SegmentsStaySparseUnlessOvercommitIsStrict) {
  show_overcommit_policy(0);
  EXPECT_EQ(allocated_bytes(make_segment("test", 4096 * mebibyte)), 0U);
  const auto arena = std::make_shared<Arena>(4096 * mebibyte);
  const auto piece = arena->allocate(1024 * mebibyte);
  EXPECT_NE(piece, nullptr);
  EXPECT_EQ(allocated_bytes(arena->segment()), 0U);
}

TEST_F(PrivateMounts, UnderStrictOvercommitOnlyWhatIsHandedOutIsCommitted) {
  show_overcommit_policy(2);
  EXPECT_GE(allocated_bytes(make_segment("test", 4 * mebibyte)), 4 * mebibyte);
  const auto arena = std::make_shared<Arena>(4096 * mebibyte);
  auto piece = arena->allocate(4 * mebibyte);
  EXPECT_EQ(allocated_bytes(arena->segment()), 4 * mebibyte);
  piece.reset();
  EXPECT_EQ(allocated_bytes(arena->segment()), 0U);
}

}  // namespace
}  // namespace oriel::pools
