#include "tests/dataplane/daemon/dataplane.hpp"

#include <fmt/format.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <random>

#include "base/core_list.hpp"

namespace oriel::test {

Words logging(const Words& words) {
  Words all{"sh", "-c", R"(exec "$0" "$@" 2>&1)", oriel_path()};
  all.insert(all.end(), words.begin(), words.end());
  return all;
}

std::string last_cores(std::size_t count) {
  const std::vector<int> allowed = base::allowed_cores();
  return fmt::to_string(fmt::join(std::span(allowed).last(std::min(count, allowed.size())), ","));
}

std::string refusal(Errc cause, const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), cause) << error.what();
    return error.what();
  }
  ADD_FAILURE() << "nothing was refused";
  return {};
}

std::vector<std::uint8_t> bytes_from(std::size_t size, unsigned seed) {
  std::minstd_rand random(seed + 1);
  std::vector<std::uint8_t> bytes(size);
  for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(random() >> 8);
  return bytes;
}

std::uint64_t figure(pid_t process, const std::string& kind, const std::string& name,
                     const std::map<std::string, std::string>& labels) {
  const Outcome outcome =
      cli::testing::run({oriel_path(), "stat", "--format=json", std::to_string(process)});
  if (outcome.status != 0) throw std::runtime_error(outcome.errors);
  std::uint64_t sum = 0;
  for (const auto& row : nlohmann::json::parse(outcome.lines.at(0))) {
    const auto has = [&](const auto& label) {
      return row["labels"].value(label.first, "") == label.second;
    };
    if (row["kind"] == kind && std::ranges::all_of(labels, has)) {
      sum += row["figures"].at(name).get<std::uint64_t>();
    }
  }
  return sum;
}

Dataplane::Dataplane(const Words& flags, const std::string& wire, std::size_t cores) {
  Words words{"dataplane", "--wire", wire, "--cores", last_cores(cores), "--socket", socket()};
  words.insert(words.end(), flags.begin(), flags.end());
  command_ = std::make_unique<Command>(logging(words));
  const std::string line = read_line();
  if (line.find("listening at") == std::string::npos) throw std::runtime_error(line);
  ::setenv("ORIEL_PROGRESS", progress_mode().c_str(), 1);
}

Dataplane::~Dataplane() {
  ::unsetenv("ORIEL_PROGRESS");
  if (id() == 0) return;
  const Outcome outcome = end(SIGTERM);
  EXPECT_EQ(outcome.status, 0) << ::testing::PrintToString(outcome.lines);
}

void Dataplane::await_clients(std::uint64_t count) const {
  await([&] { return figure(id(), "core", "clients") == count; });
}

Outcome Dataplane::end(int signal) {
  ::kill(id(), signal);
  return command_->finish();
}

Bystanders::Bystanders() {
  const auto body = [this](Node& node) {
    Group& world = node.world();
    auto window = Window<std::uint8_t>::allocate(world, 20'000);
    const Rank other = 1 - world.rank();
    for (unsigned round = 0, is_last = 0; is_last == 0; ++round) {
      is_last = may_end_.is_raised() ? 1 : 0;
      world.broadcast(0, std::span(&is_last, 1));
      const auto sent = bytes_from(20'000, round);
      std::vector<std::uint8_t> back(sent.size());
      auto epoch = window.lock(other, Lock::exclusive);
      epoch.put(0, sent);
      epoch.flush();
      epoch.get(0, back);
      epoch.unlock();
      EXPECT_EQ(back, sent);
      has_begun_.raise();
    }
  };
  ranks_ = {&job_.start(0, body), &job_.start(1, body)};
  has_begun_.wait();
}

Bystanders::~Bystanders() {
  may_end_.raise();
  for (Child* rank : ranks_) EXPECT_TRUE(rank->passes());
}

}  // namespace oriel::test
