// Mapped files whose disk refuses a write to a page that had been reserved.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sched.h>
#include <sys/mount.h>

#include "recovery/job_control_page.hpp"
#include "recovery/log.hpp"
#include "tests/cli/command.hpp"
#include "tests/scratch.hpp"

namespace oriel::recovery {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// A copy-on-write disk needs a new block for a page that is written again. On this small ext4 disk
/// a hole does the same: it can be read, and a write to it raises SIGBUS once the disk is full.
class AFullDisk : public ::testing::Test {
 protected:
  void SetUp() override {
    if (::unshare(CLONE_NEWNS) != 0) GTEST_SKIP() << "a mount namespace needs root";
    ASSERT_EQ(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), 0);
    const char* script = R"(mkdir "$0" && mkfs.ext4 -q -b 4096 -O ^has_journal "$0.image" 2M &&
                            mount -o loop "$0.image" "$0")";
    if (cli::testing::run({"sh", "-c", script, disk}).status != 0)
      GTEST_SKIP() << "it needs mkfs.ext4 and a loop device";
  }
  void TearDown() override { ::umount2(disk.c_str(), MNT_DETACH); }

  /// Takes the blocks of `file` from `offset` on, and fills the disk.
  void take_blocks(const FilePath& file, off_t offset) const {
    const base::Descriptor opened(::open(file.c_str(), O_RDWR | O_CLOEXEC));
    ASSERT_EQ(
        ::fallocate(opened.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, 1 << 20), 0);
    ::syncfs(opened.get());
    const base::Descriptor filler(::creat((disk / "filler").c_str(), S_IRUSR | S_IWUSR));
    for (off_t end = 0; ::fallocate(filler.get(), 0, end, 4096) == 0;) end += 4096;
  }

  test::Scratch scratch;
  FilePath disk = scratch.path / "disk";
};

TEST_F(AFullDisk, FailsALogsAppendsAndKeepsItsEarlierRecords) {
  const std::vector body(20'000, std::byte{7});
  {
    Log log(disk / "log");
    log.append({1, 1, body});
    take_blocks(disk / "log/0000000000000000.log", 32 << 10);
    for (int attempt = 0; attempt < 2; ++attempt) {
      const auto append = [&] { log.append({1, 2, body}); };
      EXPECT_THAT(append, ThrowsMessage<Error>(HasSubstr("/log' cannot be written: No space")));
    }
  }
  std::filesystem::remove(disk / "filler");
  Log log(disk / "log");
  ASSERT_EQ(log.end(), 1U);
  EXPECT_TRUE(std::ranges::equal(log.find(0).value_or(Log::Record{}).body, body));
}

TEST_F(AFullDisk, EndsTheJobForAProcessThatCannotWriteItsControlPage) {
  JobControlPage page = JobControlPage::create(disk, 2, false);
  take_blocks(disk / "board", 0);
  EXPECT_FALSE(page.announce_restart(0));
  EXPECT_TRUE(page.state().is_final);
  EXPECT_THAT(page.abort_reason(), HasSubstr("/board' cannot be written: No space"));
  EXPECT_THROW(page.check_shared(), Error);
}

}  // namespace
}  // namespace oriel::recovery
