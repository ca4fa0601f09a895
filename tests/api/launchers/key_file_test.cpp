// Which key files are refused as open to other users, and that the suggested command mends them.
#include <fcntl.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <fstream>

#include "../../scratch.hpp"
#include "../harness.hpp"

namespace oriel::test {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view secret = "a key that is long enough";
constexpr uid_t stranger = 54321;

/// Keeps the file's own rights and gives one more user, or group, those. False without ACLs.
bool grant(const fs::path& path, std::uint16_t tag, std::uint32_t id, std::uint16_t rights) {
  const auto others = static_cast<std::uint16_t>(fs::status(path).permissions() & fs::perms(7));
  const auto entry = [](std::uint16_t kind, std::uint16_t allowed, std::uint32_t whom = ~0U) {
    return posix_acl_xattr_entry{htole16(kind), htole16(allowed), htole32(whom)};
  };
  struct {
    posix_acl_xattr_header header;
    std::array<posix_acl_xattr_entry, 5> entries;
  } acl{{htole32(POSIX_ACL_XATTR_VERSION)},
        {entry(ACL_USER_OBJ, 7), entry(tag, rights, id), entry(ACL_GROUP_OBJ, 0),
         entry(ACL_MASK, rights), entry(ACL_OTHER, others)}};
  if (tag == ACL_GROUP) std::swap(acl.entries[1], acl.entries[2]);
  return setxattr(path.c_str(), "system.posix_acl_access", &acl, sizeof acl, 0) == 0;
}

std::string path_of(int descriptor) { return "/dev/fd/" + std::to_string(descriptor); }

class KeyFile : public ::testing::Test {
 protected:
  KeyFile() {
    fs::permissions(open, fs::perms(0755));
    fs::create_directory(closed);
    fs::permissions(closed, fs::perms(0700));
  }

  static fs::path make(const fs::path& path, unsigned mode) {
    std::ofstream(path) << secret;
    fs::permissions(path, fs::perms(mode));
    return path;
  }

  /// Empty if the key is taken.
  static std::string refusal_of(const fs::path& path) try {
    Node node({.key_file = path});
    return "";
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), Errc::bad_option);
    return error.what();
  }

  static void expect_refusal_and_cure(const fs::path& path) {
    const std::string refusal = refusal_of(path);
    const std::size_t command = refusal.rfind("chmod ");
    ASSERT_NE(command, std::string::npos) << path << ": " << refusal;
    EXPECT_TRUE(shell(refusal.substr(command)));
    EXPECT_EQ(refusal_of(path), "");
  }

  const Scratch scratch;
  const fs::path open = scratch.path;
  const fs::path closed = scratch.path / "closed";
};

TEST_F(KeyFile, ThatOthersCanReadOrWriteIsRefused) {
  for (const unsigned mode : {0604, 0602, 0644, 0666}) {
    expect_refusal_and_cure(make(open / "key", mode));
  }
  fs::permissions(open, fs::perms(0711));
  expect_refusal_and_cure(make(open / "key", 0644));
}

TEST_F(KeyFile, IsRefusedToServersAndClientsToo) {
  const Options options{.key_file = make(open / "key", 0644)};
  EXPECT_ERROR_NAMING(bad_option, "chmod", Node::listen((open / "socket").native(), options));
  EXPECT_ERROR_NAMING(bad_option, "chmod", Node::connect((open / "socket").native(), options));
}

TEST_F(KeyFile, MayBeSharedByAGroup) {
  for (const unsigned mode : {0400, 0600, 0640, 0660}) {
    EXPECT_EQ(refusal_of(make(open / std::to_string(mode), mode)), "");
  }
  fs::permissions(closed, fs::perms(0750));
  EXPECT_EQ(refusal_of(make(closed / "key", 0644)), "");
}

TEST_F(KeyFile, MayHaveAnyModeBelowAClosedDirectory) {
  fs::create_directory(closed / "inner");
  fs::permissions(closed / "inner", fs::perms(0777));
  EXPECT_EQ(refusal_of(make(closed / "inner/key", 0666)), "");
  fs::permissions(closed, fs::perms(0744));
  EXPECT_EQ(refusal_of(closed / "inner/key"), "");
}

TEST_F(KeyFile, IsJudgedWhereASymbolicLinkLeads) {
  fs::create_symlink(make(closed / "key", 0644), open / "link");
  EXPECT_EQ(refusal_of(open / "link"), "");
  fs::create_symlink(make(open / "key", 0644), closed / "link");
  expect_refusal_and_cure(closed / "link");
  expect_refusal_and_cure(make(closed / "../key", 0644));
}

TEST_F(KeyFile, IsNotHiddenByADirectoryIfItHasAnotherHardLink) {
  fs::create_hard_link(make(closed / "key", 0644), open / "link");
  expect_refusal_and_cure(closed / "key");
}

TEST_F(KeyFile, HasItsNameQuotedInTheCommand) {
  expect_refusal_and_cure(make(open / "-it's a \"$key\" *;`false`\n", 0644));
}

TEST_F(KeyFile, IsJudgedByItsAclAndThoseAboveIt) {
  if (!grant(make(open / "user", 0600), ACL_USER, stranger, ACL_READ)) GTEST_SKIP() << "no ACLs";
  expect_refusal_and_cure(open / "user");
  ASSERT_TRUE(grant(make(open / "both", 0604), ACL_USER, stranger, ACL_WRITE));
  expect_refusal_and_cure(open / "both");

  ASSERT_TRUE(grant(make(open / "group", 0600), ACL_GROUP, stranger, ACL_READ));
  ASSERT_TRUE(grant(make(open / "own", 0600), ACL_USER, geteuid(), ACL_READ));
  ASSERT_TRUE(grant(make(closed / "user", 0600), ACL_USER, stranger, ACL_READ));
  for (const char* name : {"group", "own", "closed/user"}) EXPECT_EQ(refusal_of(open / name), "");

  ASSERT_TRUE(grant(closed, ACL_USER, stranger, ACL_EXECUTE));
  expect_refusal_and_cure(make(closed / "key", 0644));
}

TEST_F(KeyFile, MayBeADescriptorOfWhatHasNoName) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const int in_memory = memfd_create("key", 0);
  for (const int descriptor : {ends[1], in_memory}) {
    ASSERT_EQ(write(descriptor, secret.data(), secret.size()), std::ssize(secret));
  }
  close(ends[1]);
  const int deleted = ::open(make(open / "deleted", 0666).c_str(), O_RDONLY);
  fs::remove(open / "deleted");
  for (const int descriptor : {ends[0], in_memory, deleted}) {
    EXPECT_EQ(refusal_of(path_of(descriptor)), "");
    close(descriptor);
  }

  const int named = ::open(make(open / "key", 0644).c_str(), O_RDONLY);
  expect_refusal_and_cure(path_of(named));
  close(named);
}

}  // namespace
}  // namespace oriel::test
