// Joining a job. Each test makes its own node, and runs in a job of its own.
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <fstream>

#include "../harness.hpp"

namespace oriel::test {
namespace {

/// A path that the launcher removes with the job.
std::string job_path(const std::string& name) {
  const char* directory = std::getenv("ORIEL_JOB_DIR");
  if (directory == nullptr) throw std::runtime_error("run this test under `oriel run`");
  return std::string(directory) + "/test-" + name;
}

/// Writes a key file for this rank alone.
std::string own_key_file(std::size_t length) {
  std::string path = job_path("key-" + std::to_string(launched_rank()));
  std::ofstream(path) << std::string(length, static_cast<char>('a' + launched_rank()));
  return path;
}

/// Trades a number with the other of two ranks without Oriel, and so also waits for it.
Word trade_outside_oriel(const std::string& subject, Word mine) {
  Word theirs = 0;
  for (const Rank writer : {0, 1}) {
    const std::string pipe = job_path(subject + std::to_string(writer));
    mkfifo(pipe.c_str(), 0600);  // whichever rank comes first makes it
    if (writer == launched_rank()) {
      EXPECT_TRUE(std::ofstream(pipe) << mine << '\n');
    } else {
      EXPECT_TRUE(std::ifstream(pipe) >> theirs);
    }
  }
  return theirs;
}

TEST(Joining, BadOptionsAreNamedAndAGoodNodeCanFollow) {
  EXPECT_ERROR_NAMING(bad_option, "pigeon", Node({.wire = "pigeon"}));
  EXPECT_ERROR_NAMING(bad_option, "memif", Node({.wire = "pigeon"}));
  EXPECT_ERROR_NAMING(bad_option, "af_xdp", Node({.wire = "af_xdp:"}));
  EXPECT_ERROR_NAMING(bad_option, "colour", Node({.wire = "memif,colour=red"}));
  EXPECT_ERROR_NAMING(wire_unavailable, "oriel-absent", Node({.wire = "af_packet:oriel-absent"}));
  EXPECT_ERROR_NAMING(wire_unavailable, "oriel-absent", Node({.wire = "af_xdp:oriel-absent"}));
  EXPECT_ERROR_NAMING(bad_option, "telepathy", Node({.progress = "telepathy"}));
  EXPECT_ERROR_NAMING(bad_option, "standby", Node({.progress = "caller,standby=maybe"}));
  EXPECT_ERROR_NAMING(bad_option, "mangle", Node({.faults = "mangle=0.1"}));
  for (const char* faults : {"drop", "drop=", "drop=often", "drop=0.1x", "drop=-0.1", "drop=1.5"}) {
    EXPECT_ERROR_NAMING(bad_option, "drop", Node({.faults = faults})) << faults;
  }
  EXPECT_ERROR_NAMING(bad_option, "2", Node({.rank = 2, .size = 2}));
  EXPECT_ERROR_NAMING(bad_option, "-1", Node({.rank = -1, .size = 2}));
  EXPECT_ERROR(bad_option, Node({.rank = 0, .size = 0}));
  EXPECT_ERROR_NAMING(bad_option, "test-absent", Node({.key_file = job_path("absent")}));
  EXPECT_ERROR_NAMING(bad_option, "16", Node({.key_file = own_key_file(15)}));
  EXPECT_ERROR_NAMING(bad_option, "key", Node({.key_file = own_key_file(4097)}));
  EXPECT_ERROR_NAMING(bad_option, "test-absent", Node({.job_directory = job_path("absent")}));
  EXPECT_ERROR_NAMING(bad_option, "256", Node({.pool_frames = 255}));
  EXPECT_ERROR(bad_option, Node({.pool_frames = 1'048'577}));
  Node node;
  exercise(node.world());
}

TEST(Joining, OptionsOverrideTheEnvironmentWhichIsCheckedToo) {
  setenv("ORIEL_WIRE", "pigeon", 1);
  EXPECT_ERROR_NAMING(bad_option, "pigeon", Node());
  setenv("ORIEL_POOL_FRAMES", "plenty", 1);
  EXPECT_ERROR_NAMING(bad_option, "ORIEL_POOL_FRAMES", Node({.wire = "memif"}));
  Node node({.wire = "memif", .pool_frames = 256});
  exercise(node.world());
}

TEST(Joining, WithoutPrivilegeNamesTheCapability) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  ASSERT_EQ(syscall(SYS_capset, &header, none.data()), 0);
  EXPECT_ERROR_NAMING(permission_denied, "CAP_NET_RAW", Node());
}

TEST(Joining, ARankThatNeverComesIsUnreachable) {
  if (launched_rank() != 0) return;
  EXPECT_ERROR_NAMING(peer_unreachable, "rank 1", Node({.join_timeout = briefly}));
}

TEST(Joining, RanksWithDifferentKeysCannotReachEachOther) {
  trade_outside_oriel("started", 0);
  Node node({.key_file = own_key_file(32), .join_timeout = std::chrono::seconds(3)});
  EXPECT_ERROR_NAMING(peer_unreachable, "key", node.world().barrier());
  const Word dropped = node.counters().dropped_wrong_key;
  EXPECT_GT(dropped + trade_outside_oriel("dropped", dropped), 0U);
}

// The lines of an earlier and a later version stand in for rank 1.
TEST(Joining, ARankOfAnotherReleaseIsNamed) {
  const std::string directory = job_path("releases");
  ASSERT_EQ(mkdir(directory.c_str(), 0700), 0);
  const Options options{.wire = "shm", .rank = 0, .size = 2, .job_directory = directory};
  std::ofstream(directory + "/1.1") << "machine;machine:1/oriel-shm-0;+;;:\t\n";
  EXPECT_ERROR_NAMING(protocol_violation, "rank 1 runs another release", Node(options));

  std::string line;
  std::getline(std::ifstream(directory + "/1.0"), line);
  line.insert(line.find(')'), "0");
  std::ofstream(directory + "/2.1") << line << '\n';
  EXPECT_ERROR_NAMING(protocol_violation, "rank 1 could not join the job: it runs another release",
                      Node(options));
}

TEST(Joining, WindowDefaultsComeFromTheEnvironmentThenTheNodeThenTheWindow) {
  setenv("ORIEL_WINDOW", "no_locks=on,word_atomics=on,coalescing_size=64,receive_buffers=3", 1);
  Node node({.window = {.accumulate_ordering = false, .coalescing_size = 128}});
  auto plain = Window<Word>::allocate(node.world(), 1);
  EXPECT_EQ(plain.options().word_atomics, true);
  EXPECT_EQ(plain.options().accumulate_ordering, false);
  EXPECT_EQ(plain.options().coalescing_size, 128);
  EXPECT_EQ(plain.options().receive_buffers, 3);
  EXPECT_ERROR(locks_disabled, plain.lock_all());
  auto lockable = Window<Word>::allocate(node.world(), 1, {.no_locks = false});
  EXPECT_EQ(lockable.lock(0, Lock::shared).get(0), 0U);
}

TEST(Joining, OneNodeCanFollowAnother) {
  for (int turn = 0; turn < 3; ++turn) {
    Node node;
    exercise(node.world());
  }
}

TEST(Joining, EveryRankReachesEveryOtherAndLeaves) {
  Node node;
  exercise(node.world());
}

}  // namespace
}  // namespace oriel::test
