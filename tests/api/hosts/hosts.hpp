// A network of the test's own making, with hosts, cables and names that nothing else can see.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <list>
#include <optional>
#include <oriel/oriel.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "tests/api/shm/job.hpp"

namespace oriel::test {

/// Runs a shell script, and throws if any command of it fails.
void run_script(const std::string& script);

/// Expects `action` to throw an `Error` of this cause, whose message contains all of `words`.
void expect_error(Errc cause, const std::vector<std::string>& words,
                  const std::function<void()>& action);

/// Sends every other rank a message, and puts into the next rank's window.
void talk_to_all(Node& node);
/// Whether all ranks of the group can map each other's memory.
bool shares_memory(Group& group);
/// How many UDP sockets there are on this host.
int count_udp_sockets();
/// Drops root, and every capability with it.
void become_ordinary_user();

/// The test starts on a host of its own that has only loopback. Its /etc/hosts is its only source
/// of names, and has `localhost` as ::1 and 127.0.0.1. It is skipped without root.
class OnOwnHosts : public ::testing::Test {
 protected:
  void SetUp() override;

  /// Makes the hosts `a` and `b`, each a network namespace with loopback up.
  static void add_hosts();
  /// Joins them with a veth pair of this name. An address may be empty.
  static void add_cable(const std::string& name, const std::string& on_a, const std::string& on_b);
  /// Adds lines to /etc/hosts.
  void add_names(const std::string& lines) const;
  /// Moves the calling process to a host.
  static void enter(std::string_view host);

  /// Starts `oriel dataplane` with the wire `auto` on a host, or with an empty name on this one,
  /// for the rest of the test. Returns the `progress` that uses it.
  std::string start_dataplane(std::string_view host);

  /// Runs `body` in a child, which `expect_all_to_pass` waits for.
  Child& start(const std::function<void()>& body) { return children_.emplace_back(body); }
  void expect_all_to_pass();

  [[nodiscard]] Options keyed() const { return {.key_file = scratch.path / "key"}; }
  /// The options of one rank of a job that meets at `root`.
  [[nodiscard]] Options rank_of(Rank rank, int size, const std::string& root) const;

  Scratch scratch;

 private:
  std::optional<Child> dataplane_;
  std::list<Child> children_;
};

}  // namespace oriel::test
