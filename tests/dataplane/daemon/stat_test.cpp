// `oriel stat`, on linked programs and on a dataplane.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <csignal>

#include "tests/dataplane/daemon/dataplane.hpp"

namespace oriel::test {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

Outcome stat(Words words) {
  words.insert(words.begin(), {oriel_path(), "stat"});
  return cli::testing::run(words);
}

class Stat : public ::testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(, Stat, ::testing::Values("caller", "pinned", "dataplane"),
                         [](const auto& mode) { return mode.param; });

TEST_P(Stat, CountsEachPortPeerAndWindowWhileTheJobRuns) {
  std::optional<Dataplane> dataplane;
  if (GetParam() == "dataplane") dataplane.emplace();
  const Flag is_held, may_end;
  const auto prepare = [&](Rank) {
    ::setenv("ORIEL_FAULTS", "drop=0.1,corrupt=0.1,duplicate=0.1", 1);
    if (GetParam() == "pinned") ::setenv("ORIEL_PROGRESS", ("pinned:" + last_cores(1)).c_str(), 1);
  };
  const auto body = [&](Node& node) {
    auto window = Window<Word>::allocate(node.world(), 100);
    if (node.world().rank() == 1) {
      is_held.wait();
      return window.lock(0, Lock::shared).unlock();
    }
    for (int round = 0; round < 300; ++round) window.lock(1, Lock::shared).fetch_add(0, 1);
    const auto epoch = window.lock(0, Lock::exclusive);
    is_held.raise();
    const auto own = [&](const char* kind, const char* name) {
      return figure(dataplane ? dataplane->id() : ::getpid(), kind, name, {{"rank", "0"}});
    };
    await([&] { return own("window", "lock_waiters") == 1; });
    EXPECT_EQ(own("window", "bytes"), 800);
    EXPECT_EQ(own("window", "lock_waits_total"), 1);
    EXPECT_EQ(own("window", "lock_holders"), 1);
    EXPECT_GT(own("peer", "frames_sent_total"), 300);
    EXPECT_GT(own("peer", "frames_resent_total"), 0);
    EXPECT_GT(own("peer", "round_trip_nanoseconds"), 0);
    EXPECT_GT(own("port", "dropped_corrupt_total"), 0);
    EXPECT_GT(own("port", "dropped_duplicate_total"), 0);
    EXPECT_GT(own("port", "pool_frames_free"), 0);
  };
  Job(2, "memif").run(body, prepare);
}

TEST(StatFormats, KeepANamesTextAndSpanManyPages) {
  const Job place(1);
  const Flag is_serving;
  const std::string name = R"(a "b" \c {d})";
  Child server([&] {
    Node node =
        Node::listen("@" + place.directory().string(),
                     {.key_file = place.directory() / "key", .telemetry = place.directory()});
    std::vector<Window<char>> windows;
    windows.push_back(Window<char>::serve(node, name, 777));
    while (windows.size() < 100) {
      windows.push_back(Window<char>::serve(node, std::to_string(windows.size()), 1));
    }
    is_serving.raise();
    ::pause();
  });
  is_serving.wait();
  const std::string process = std::to_string(server.id());

  EXPECT_EQ(figure(server.id(), "window", "bytes", {{"name", name}}), 777);
  EXPECT_EQ(figure(server.id(), "window", "bytes"), 777 + 99);
  EXPECT_THAT(
      stat({"--format=prometheus", place.directory() / "dpdk_telemetry.v2"}).lines,
      AllOf(Contains("# TYPE oriel_window_bytes gauge"),
            Contains("# TYPE oriel_port_frames_sent_total counter"),
            Contains(R"(oriel_window_bytes{pid=")" + process +
                     R"(",node="1",rank="0",window="1",name="a \"b\" \\c {d}",part="own"} 777)")));
  EXPECT_THAT(stat({process}).lines,
              AllOf(Contains("windows"), Contains(ContainsRegex("pid +node +rank +window +name")),
                    Contains(AllOf(HasSubstr(name), ContainsRegex(" 777$")))));

  Command watcher({oriel_path(), "stat", "--format=json", "--watch=0.01", process});
  for (int look = 0; look < 3; ++look)
    EXPECT_THAT(watcher.read_line(), HasSubstr(R"("bytes":777)"));
}

TEST(StatSources, ThatShareADirectoryOrAParentAreToldApart) {
  const Job place(1);
  EXPECT_TRUE(Child([&] {
                Node parent({.telemetry = place.directory()});
                const auto parents = Window<char>::allocate(parent.world(), 1);
                EXPECT_TRUE(Child([&] {
                              EXPECT_EQ(stat({std::to_string(::getpid())}).status, 1);
                              Node child({.telemetry = place.directory()});
                              const auto childs = Window<char>::allocate(child.world(), 20);
                              EXPECT_EQ(figure(::getpid(), "window", "bytes"), 20);
                              EXPECT_EQ(figure(::getppid(), "window", "bytes"), 1);
                            }).passes());
              }).passes());
}

TEST(StatSources, ThatCannotBeReadAreNamed) {
  const Flag is_running;
  const Child quiet([&] {
    const Node node({.telemetry = "off"});
    is_running.raise();
    ::pause();
  });
  is_running.wait();
  for (const std::string& source : {std::to_string(quiet.id()), std::string("/no/such/socket")}) {
    const Outcome outcome = stat({source});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.errors, HasSubstr("'" + source + "'"));
  }
}

// In a PID namespace of its own, so that it finds no process but the test's.
TEST(StatSources, AreAllProcessesUnlessNamed) {
  const Words apart{"unshare", "--pid", "--fork", "--kill-child", "--mount-proc"};
  Words words = apart;
  words.emplace_back("true");
  if (cli::testing::run(words).status != 0) GTEST_SKIP() << "needs a PID namespace";
  const Job place(1);
  words = apart;
  words.insert(words.end(), {"sh", "-c", R"(
      "$0" stat
      for name in one two; do
        "$0" serve --listen "$1/$name" --key-file "$1/key" --name $name --size 1 2>"$1/$name.log" &
        until grep -qs serving "$1/$name.log"; do sleep 0.01; done
      done
      "$0" stat)",
                             oriel_path(), place.directory()});
  const Outcome outcome = cli::testing::run(words);
  EXPECT_THAT(outcome.errors, HasSubstr("no process"));
  EXPECT_THAT(outcome.lines, AllOf(Contains(HasSubstr(" one ")), Contains(HasSubstr(" two "))));
}

}  // namespace
}  // namespace oriel::test
