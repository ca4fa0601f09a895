// Who is kept out of a job's memory. Every job and every outsider here is the test's own child.
#include <fcntl.h>
#include <fmt/format.h>
#include <grp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#include <fstream>
#include <vector>

#include "base/descriptor.hpp"
#include "tests/api/shm/job.hpp"

namespace oriel::test {
namespace {

namespace fs = std::filesystem;

constexpr uid_t nobody = 65534;

void become_nobody() {
  if (setgroups(0, nullptr) != 0 || setgid(nobody) != 0 || setuid(nobody) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot become another user");
  }
}

void meet_the_other(Node& node) { EXPECT_EQ(node.world().allreduce(1, Reduction::sum), 2); }

/// A rank's line in the address exchange, once it is complete.
std::string address_of(const Job& job, Rank rank) {
  const fs::path file = job.directory() / fmt::format("1.{}", rank);
  std::string line;
  await([&] { return std::getline(std::ifstream(file), line).good(); });
  return line;
}

/// `intrusion` runs in a child while rank 0 awaits rank 1's call. The job must start all the same.
void intrude_on_bootstrap(const std::function<void(int socket)>& intrusion,
                          const std::function<void()>& prepare = {}) {
  Job job(2);
  Child& second = job.start(1, meet_the_other);
  address_of(job, 1);
  second.stop();
  Child& first = job.start(0, meet_the_other);
  const std::string line = address_of(job, 0);
  const std::size_t start = line.find('/') + 1;
  const std::string name = line.substr(start, line.find(';', start) - start);

  Child intruder([&] {
    if (prepare) prepare();
    sockaddr_un address{AF_UNIX, {}};
    name.copy(&address.sun_path[1], name.size());
    const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
    const base::Descriptor caller(socket(AF_UNIX, SOCK_SEQPACKET, 0));
    ASSERT_EQ(connect(caller.get(), reinterpret_cast<const sockaddr*>(&address), size), 0);
    intrusion(caller.get());
  });
  EXPECT_TRUE(intruder.passes());
  second.resume();
  EXPECT_TRUE(first.passes());
  EXPECT_TRUE(second.passes());
}

void expect_a_hang_up(int socket) {
  char byte = 0;
  EXPECT_EQ(recv(socket, &byte, 1, 0), 0);
}

/// Rank 1 joins with what `prepare` leaves of its options, and must get no memory for it.
void expect_refusal(Job& job, Errc cause, const std::function<void(Options&)>& prepare) {
  job.start(0, [](Node&) { ADD_FAILURE() << "the job started"; });
  address_of(job, 0);
  Child outsider([&] {
    Options options = job.options_of(1);
    prepare(options);
    EXPECT_EQ(error_of([&] { const Node node(options); }), cause);
  });
  EXPECT_TRUE(outsider.passes());
}

TEST(WithoutTheKey, ARankCannotJoin) {
  Job job(2);
  const Job other(2);
  expect_refusal(job, Errc::peer_unreachable,
                 [&](Options& options) { options.key_file = other.options_of(1).key_file; });
}

TEST(WithoutTheKey, ACallerGetsNothingAndTheJobStillStarts) {
  intrude_on_bootstrap([](int socket) {
    const std::array<std::uint64_t, 7> hello{1};  // from slot 1, with a proof of zeros
    ASSERT_GT(send(socket, hello.data(), sizeof hello, MSG_NOSIGNAL), 0);
    expect_a_hang_up(socket);
  });
}

class AnotherUser : public ::testing::Test {
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "only root can start a child as another user";
  }
};

TEST_F(AnotherUser, IsHungUpOnBeforeItSpeaksAndTheJobStillStarts) {
  intrude_on_bootstrap(expect_a_hang_up, become_nobody);
}

TEST_F(AnotherUser, CannotJoinOnShmEvenWithTheKeyAndTheDirectory) {
  Job job(2, "shm");
  const fs::path key = job.directory() / "key";
  ASSERT_EQ(chown(key.c_str(), nobody, nobody), 0);
  fs::permissions(key, fs::perms::owner_read);
  const mode_t mask = umask(0);
  fs::permissions(job.directory(), fs::perms::all);
  expect_refusal(job, Errc::permission_denied, [](Options&) { become_nobody(); });
  umask(mask);
}

/// The paths by which a process's own user could open its segments.
std::vector<fs::path> segments_of(pid_t process) {
  std::vector<fs::path> paths;
  for (const auto& file : fs::directory_iterator(fmt::format("/proc/{}/map_files", process))) {
    if (fs::read_symlink(file).native().starts_with("/memfd:oriel-")) paths.push_back(file);
  }
  return paths;
}

TEST_F(AnotherUser, CanNeitherOpenNorReadARanksSegments) {
  const Flag is_made;
  const Flag is_done;
  Job job(2);
  const auto body = [&](Node& node) {
    const auto window = Window<int>::allocate(node.world(), 1);
    node.world().barrier();
    is_made.raise();
    is_done.wait();
  };
  Child& first = job.start(0, body);
  Child& second = job.start(1, body);
  is_made.wait();
  const std::vector<fs::path> segments = segments_of(first.id());
  EXPECT_EQ(segments.size(), 4U);  // the notify pages, the rings out and in, and the window

  Child outsider([&] {
    become_nobody();
    EXPECT_LT(open(fmt::format("/proc/{}/mem", first.id()).c_str(), O_RDONLY), 0);
    for (const fs::path& segment : segments) {
      EXPECT_LT(open(segment.c_str(), O_RDONLY), 0) << segment;
      char byte = 0;
      const iovec here{&byte, 1};
      const iovec there{reinterpret_cast<void*>(std::stoull(segment.filename(), nullptr, 16)), 1};
      EXPECT_EQ(process_vm_readv(first.id(), &here, 1, &there, 1, 0), -1);
      EXPECT_EQ(errno, EPERM);
    }
  });
  EXPECT_TRUE(outsider.passes());
  is_done.raise();
  EXPECT_TRUE(first.passes());
  EXPECT_TRUE(second.passes());
}

}  // namespace
}  // namespace oriel::test
