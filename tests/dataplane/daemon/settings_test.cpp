// The dataplane's flags and its file.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <csignal>
#include <fstream>

#include "tests/dataplane/daemon/dataplane.hpp"

namespace oriel::test {
namespace {

using ::testing::HasSubstr;

class Settings : public ::testing::Test {
 protected:
  Words command_for(const std::string& text, const Words& flags = {}) {
    std::ofstream(file, std::ios::binary) << text;
    Words words{"dataplane", "--config", file};
    words.insert(words.end(), flags.begin(), flags.end());
    return logging(words);
  }
  /// Returns the socket's permissions.
  unsigned expect_to_serve(const std::string& text, const Words& flags = {}) {
    Command dataplane(command_for(text, flags));
    EXPECT_THAT(dataplane.read_line(), HasSubstr("listening at"));
    const auto permissions = static_cast<unsigned>(std::filesystem::status(socket).permissions());
    EXPECT_TRUE(
        Child([&] { Node({.progress = "dataplane:" + socket}).world().barrier(); }).passes());
    ::kill(dataplane.id(), SIGINT);
    EXPECT_EQ(dataplane.finish().status, 0);
    return permissions;
  }
  std::string complaint_of(const Words& command) {
    const Outcome outcome = cli::testing::run(command);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_FALSE(std::filesystem::exists(socket));
    return fmt::to_string(fmt::join(outcome.lines, "\n"));
  }

  Job place{1};
  const std::string file = place.directory() / "dataplane.toml";
  const std::string socket = place.directory() / "é #1.sock";
  const Words essentials{"--wire=memif", "--cores", last_cores(1), "--socket", socket};
};

TEST_F(Settings, OfTheExampleFileWorkUnderFlagsThatOverrideThem) {
  std::stringstream example;
  example << std::ifstream(ORIEL_EXAMPLE_SETTINGS).rdbuf();
  Words flags = essentials;
  flags.insert(flags.end(), {"--socket-group", "", "--socket-mode=600"});
  EXPECT_EQ(expect_to_serve(example.str(), flags), 0600);
}

TEST_F(Settings, MayHaveAByteOrderMarkCrlfCommentsAndNoLastNewline) {
  EXPECT_EQ(
      expect_to_serve(fmt::format("\xef\xbb\xbf# café\r\n\r\nwire = 'memif' # why\r\n"
                                  "\tcores = [{}]\r\nsocket_mode = \"0640\"\r\nsocket = \"{}\"",
                                  last_cores(1), socket)),
      0640);
  EXPECT_EQ(expect_to_serve("", essentials), 0660);
}

TEST_F(Settings, ThatAreUnknownOrBadAreNamedWithTheirLine) {
  for (const auto& [line, words] : std::vector<std::pair<std::string, std::string>>{
           {"max_client = 3", R"(:2: unknown key "max_client"; choose from)"},
           {"[dataplane]", R"(:2: unknown key "dataplane")"},
           {"max_clients = 0", ":2: 'max_clients' must be a number from 1 to 4096"},
           {"max_clients = '3'", ":2: 'max_clients' must be a number"},
           {"spin = 1", ":2: 'spin' must be true or false"},
           {"socket_mode = 660", ":2: 'socket_mode' must be text in quotes"},
           {"cores = [1.5]", ":2: 'cores' must be a list"},
           {"version = 2", ":2: 'version' must be 1"},
           {"wire = memif", R"(:2: "wire = memif" is not TOML)"},
           {"telemetry = 'yes'", "telemetry is 'yes'"},
           {"socket_mode = 'rw'", "socket_mode is 'rw'"},
           {"socket_group = 'no such group'", "'no such group' does not exist"}}) {
    EXPECT_THAT(complaint_of(command_for("# first\n" + line + "\n", essentials)), HasSubstr(words));
  }
  EXPECT_THAT(complaint_of(command_for(std::string(2 << 20, '#'))), HasSubstr("over 1 MiB"));
  EXPECT_THAT(complaint_of(command_for("cores = 0")), HasSubstr("needs --wire"));
  EXPECT_THAT(complaint_of(command_for("wire = 'memif'\ncores = '0,0'")), HasSubstr("once"));
  EXPECT_THAT(
      complaint_of(command_for("wire = 'string'", {"--cores", last_cores(1), "--socket", socket})),
      HasSubstr("unknown wire 'string'"));
  EXPECT_THAT(complaint_of(logging({"dataplane", "--config", place.directory()})),
              HasSubstr("Is a directory"));
  EXPECT_THAT(complaint_of(logging({"dataplane", "--pool-frames=7"})), HasSubstr("--pool-frames"));
}

}  // namespace
}  // namespace oriel::test
