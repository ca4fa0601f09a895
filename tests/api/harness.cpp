// The shared helpers, and the `main` that runs GoogleTest as one rank of a job.
#include "harness.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <optional>
#include <thread>

namespace oriel::test {
namespace {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

constexpr std::uint8_t scribble_byte = 0xee;
constexpr Tag notify_tag = any_tag - 1000;

std::optional<Node> process_node;

std::uint8_t* map_pages(void* address, std::size_t size, int flags) {
  void* pages = mmap(address, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
  if (pages == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  return static_cast<std::uint8_t*>(pages);
}

/// A rank that fails is out of step, and the others would wait for it for ever. Exiting at once
/// makes the launcher end the job.
class ExitOnFailure : public ::testing::EmptyTestEventListener {
  void OnTestStart(const ::testing::TestInfo& test) override {
    test_name_ = std::string(test.test_suite_name()) + "." + test.name();
  }
  void OnTestPartResult(const ::testing::TestPartResult& result) override {
    if (!result.failed()) return;
    std::fprintf(stderr, "rank %d failed %s\n%s:%d: %s\n", launched_rank(), test_name_.c_str(),
                 result.file_name() != nullptr ? result.file_name() : "(no location)",
                 result.line_number(), result.message());
    std::fflush(nullptr);
    std::_Exit(EXIT_FAILURE);
  }

  std::string test_name_;
};

int run_tests() {
  constexpr int skipped_status = 77;
  auto& tests = *::testing::UnitTest::GetInstance();
  auto& listeners = tests.listeners();
  if (launched_rank() != 0) delete listeners.Release(listeners.default_result_printer());
  if (environment_number("ORIEL_SIZE", environment_number("OMPI_COMM_WORLD_SIZE", 1)) > 1)
    listeners.Append(new ExitOnFailure);

  const int status = RUN_ALL_TESTS();
  process_node.reset();
  if (status != 0 || GTEST_FLAG_GET(list_tests)) return status;
  if (tests.test_to_run_count() == 0) {
    std::fputs("no test matches the filter\n", stderr);
    return EXIT_FAILURE;
  }
  return tests.successful_test_count() == 0 ? skipped_status : EXIT_SUCCESS;
}

}  // namespace

Word scramble(Word seed, Word position) {
  Word bits = (seed + 1) * 0x9e3779b97f4a7c15 + position;
  bits = (bits ^ (bits >> 31)) * 0xd6e8feb86659fd93;
  bits = (bits ^ (bits >> 29)) * 0xd6e8feb86659fd93;
  return bits ^ (bits >> 32);
}

void fill(std::span<std::uint8_t> bytes, Word seed) {
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Word)) {
    const Word bits = scramble(seed, at);
    std::memcpy(&bytes[at], &bits, std::min(sizeof bits, bytes.size() - at));
  }
}

Bytes pattern(std::size_t size, Word seed) {
  Bytes bytes(size);
  fill(bytes, seed);
  return bytes;
}

void scribble(std::span<std::uint8_t> bytes) { std::ranges::fill(bytes, scribble_byte); }

std::vector<std::size_t> boundary_sizes() {
  std::vector<std::size_t> sizes{0, 1};
  for (const std::size_t mtu : {1000, 1500}) {
    for (std::size_t size = mtu - 100; size <= mtu; ++size) sizes.push_back(size);
  }
  sizes.insert(sizes.end(),
               {eager_limit - 1, eager_limit, eager_limit + 1, 64 * kibibyte, zero_copy_size + 13});
  return sizes;
}

AssertionResult same(std::span<const std::uint8_t> actual, std::span<const std::uint8_t> expected) {
  if (actual.size() != expected.size()) {
    return AssertionFailure() << actual.size() << " bytes instead of " << expected.size();
  }
  if (std::equal(actual.data(), actual.data() + actual.size(), expected.data())) {
    return AssertionSuccess();
  }
  const auto [found, wanted] = std::ranges::mismatch(actual, expected);
  return AssertionFailure() << "byte " << found - actual.begin() << " of " << actual.size()
                            << " is " << int{*found} << " instead of " << int{*wanted};
}

AssertionResult is_scribbled(std::span<const std::uint8_t> bytes) {
  return same(bytes, Bytes(bytes.size(), scribble_byte));
}

AssertionResult describes(const Status& status, Rank source, Tag tag, std::size_t bytes) {
  if (status.source == source && status.tag == tag && status.bytes == bytes) {
    return AssertionSuccess();
  }
  return AssertionFailure() << "source, tag and bytes are " << status.source << ", " << status.tag
                            << ", " << status.bytes << " instead of " << source << ", " << tag
                            << ", " << bytes;
}

AssertionResult fails_with(Errc cause, std::string_view words,
                           const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    const std::string_view what = error.what();
    if (error.code() != cause) {
      return AssertionFailure() << "threw " << error.code() << " instead of "
                                << make_error_code(cause) << ": " << what;
    }
    if (what.empty() || what.find(words) == std::string_view::npos) {
      return AssertionFailure() << "'" << what << "' does not name '" << words << "'";
    }
    return AssertionSuccess();
  }
  return AssertionFailure() << "did not throw";
}

std::error_code retry(const std::function<std::error_code()>& attempt) {
  for (;; std::this_thread::yield()) {
    if (const std::error_code code = attempt(); code != Errc::would_block) return code;
  }
}

void in_threads(int count, const std::function<void(int)>& action) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int number = 0; number < count; ++number) {
    threads.emplace_back([&action, number] {
      try {
        action(number);
      } catch (const Error& error) {
        ADD_FAILURE() << "thread " << number << ": " << error.what();
      }
    });
  }
}

void send_word(Group& group, Rank destination, Tag tag, Word word) {
  group.send(destination, tag, std::span(&word, 1));
}

Word receive_word(Group& group, Rank source, Tag tag) {
  Word word = 0;
  EXPECT_EQ(group.receive(source, tag, std::span(&word, 1)).bytes, sizeof word);
  return word;
}

void notify(Group& group, Rank destination) { group.send(destination, notify_tag, {}); }

void wait_for(Group& group, Rank source) { group.receive(source, notify_tag, {}); }

void wait_until_stopped(pid_t process) {
  const std::string is_stopped = "grep -q '^State:.T' /proc/" + std::to_string(process) + "/status";
  while (!shell(is_stopped)) std::this_thread::sleep_for(briefly);
}

void exercise(Group& world) {
  const Rank next = (world.rank() + 1) % world.size();
  send_word(world, next, 1, 7);
  EXPECT_EQ(receive_word(world, any_source, 1), 7U);
  auto window = Window<Word>::allocate(world, 1);
  {
    auto all = window.lock_all();
    for (Rank rank = 0; rank < world.size(); ++rank) all[rank].accumulate(0, 1, Reduction::sum);
  }
  world.barrier();
  EXPECT_EQ(window.local()[0], static_cast<Word>(world.size()));
}

void unwind_from(const std::function<void()>& action) { EXPECT_THROW(action(), Unwind); }

void spin_until(const Word& word, Word value) {
  while (__atomic_load_n(&word, __ATOMIC_ACQUIRE) != value) std::this_thread::yield();
}

bool has_no_standby() {
  const char* progress = std::getenv("ORIEL_PROGRESS");
  return progress != nullptr && std::string_view(progress).ends_with("standby=off");
}

bool shell(const std::string& command) {
  return std::system(command.c_str()) == 0;  // NOLINT(cert-env33-c)
}

int environment_number(const char* name, int otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoi(text) : otherwise;
}

Rank launched_rank() { return environment_number("ORIEL_RANK", 0); }

std::size_t proc_figure(const char* path, std::string_view label) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(label)) return std::stoull(line.substr(label.size()));
  }
  throw std::runtime_error(std::string(path) + " has no " + std::string(label));
}

std::size_t resident_bytes() { return proc_figure("/proc/self/status", "VmRSS:") * kibibyte; }

Mapping::Mapping(std::size_t size) : bytes_(map_pages(nullptr, size, 0), size) {}

Mapping::~Mapping() { munmap(bytes_.data(), bytes_.size()); }

// MAP_FIXED unmaps and maps in one step, so no other thread can take the address in between.
void Mapping::remap() { map_pages(bytes_.data(), bytes_.size(), MAP_FIXED); }

Node& shared_node() { return process_node ? *process_node : process_node.emplace(); }

void Job::TearDown() {
  if (IsSkipped()) return;
  world.barrier();
  Status stray;
  while (!world.try_probe(any_source, any_tag, stray)) {
    ADD_FAILURE() << "a message from rank " << stray.source << " with tag " << stray.tag
                  << " was left behind";
    (void)world.matched_probe(stray.source, stray.tag);
  }
  // Keeps the next test's messages out of the check above.
  world.barrier();
}

void PrintTo(Flavour flavour, std::ostream* out) {
  *out << std::array{"allocate", "create", "dynamic", "shared"}[static_cast<int>(flavour)];
}

// A program's memory need be aligned only for its type.
void* WindowJob::find_memory(std::size_t count, std::size_t size) {
  return count == 0 ? nullptr : &memory_.emplace_back((count + 1) * size).bytes()[size];
}

}  // namespace oriel::test

int main(int argc, char** argv) {
  ::testing::InitGoogleTest(&argc, argv);
  return oriel::test::run_tests();
}
