// The helpers for forked jobs, and a `main` that tells Meson when every test was skipped.
#include "tests/api/shm/job.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <fstream>
#include <thread>

#include "cli/failure.hpp"

namespace oriel::test {

using namespace std::chrono_literals;
using cli::checked;

namespace {

pid_t fork_with_empty_buffers() {
  std::fflush(nullptr);
  return checked(fork(), "fork");
}

}  // namespace

std::error_code error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.code();
  }
  return {};
}

void await(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + 100s;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("waited in vain");
    std::this_thread::sleep_for(1ms);
  }
}

Child::Child(const std::function<void()>& body) : id_(fork_with_empty_buffers()) {
  if (id_ != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_PTRACER, getppid());  // as the launcher does
  try {
    body();
  } catch (const std::exception& error) {
    ADD_FAILURE() << "a child threw: " << error.what();
  }
  std::fflush(nullptr);
  _exit(::testing::Test::HasFailure() ? EXIT_FAILURE : EXIT_SUCCESS);
}

bool Child::passes() {
  int status = 0;
  await([&] { return checked(waitpid(id_, &status, WNOHANG), "waitpid") != 0; });
  id_ = 0;
  return WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SUCCESS;
}

void Child::stop() const {
  int status = 0;
  ::kill(id_, SIGSTOP);
  checked(waitpid(id_, &status, WUNTRACED), "waitpid");
  EXPECT_TRUE(WIFSTOPPED(status));
}

void Child::resume() const { ::kill(id_, SIGCONT); }

void Child::kill() noexcept {
  if (id_ == 0) return;
  ::kill(id_, SIGKILL);
  waitpid(std::exchange(id_, 0), nullptr, 0);
}

Flag::Flag()
    : is_raised_(static_cast<std::atomic<bool>*>(
          mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))) {
  if (is_raised_ == MAP_FAILED) throw std::bad_alloc();
}

Flag::~Flag() { munmap(is_raised_, 1); }

void Flag::wait() const {
  await([this] { return is_raised_->load(); });
}

Job::Job(int size, std::string wire) : size_(size), wire_(std::move(wire)) {
  std::ofstream(directory() / "key") << "the key of the job in " << directory().string();
}

Options Job::options_of(Rank rank) const {
  return {.wire = wire_,
          .rank = rank,
          .size = size_,
          .key_file = directory() / "key",
          .job_directory = directory()};
}

Child& Job::start(Rank rank, const Body& body) {
  return ranks_.emplace_back([&] {
    Node node(options_of(rank));
    body(node);
  });
}

void Job::run(const Body& body, const std::function<void(Rank)>& prepare) {
  for (Rank rank = 0; rank < size_; ++rank) {
    ranks_.emplace_back([&] {
      if (prepare) prepare(rank);
      Node node(options_of(rank));
      body(node);
    });
  }
  for (Child& rank : ranks_) EXPECT_TRUE(rank.passes());
}

}  // namespace oriel::test

int main(int argc, char** argv) {
  constexpr int skipped_status = 77;
  ::testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  const auto& tests = *::testing::UnitTest::GetInstance();
  const bool all_skipped = tests.skipped_test_count() > 0 && tests.successful_test_count() == 0;
  return status == 0 && all_skipped ? skipped_status : status;
}
