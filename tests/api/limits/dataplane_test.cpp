// A dataplane process whose heap refuses allocations.
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "../../scratch.hpp"
#include "../harness.hpp"
#include "dataplane/daemon/options.hpp"
#include "refusals.hpp"
#include "workloads.hpp"

namespace oriel::test {
namespace {

/// The dataplane runs in a child, whose refuser lies in memory that the test shares.
class DataplaneWithAFullHeap : public ::testing::TestWithParam<Lasting> {
 protected:
  void SetUp() override {
    detail::DaemonOptions settings;
    settings.wire = "memif";
    settings.cores = std::to_string(::sched_getcpu());
    settings.socket = scratch_.path / "socket";
    options.progress = "dataplane:" + settings.socket;
    const int listening = ::eventfd(0, 0);
    dataplane_ = ::fork();
    if (dataplane_ == 0) run_dataplane(settings, listening);
    eventfd_t count = 0;
    ::eventfd_read(listening, &count);
    ::close(listening);
  }

  void TearDown() override {
    ::eventfd_write(stop_, 1);
    int status = -1;
    ::waitpid(dataplane_, &status, 0);
    EXPECT_EQ(status, 0);
    ::close(stop_);
    ::munmap(&refuser, sizeof refuser);
  }

  Refuser& refuser = *new (::mmap(nullptr, sizeof(Refuser), PROT_READ | PROT_WRITE,
                                  MAP_SHARED | MAP_ANONYMOUS, -1, 0)) Refuser;
  Options options = quiet_options();

 private:
  [[noreturn]] void run_dataplane(const detail::DaemonOptions& settings, int listening) noexcept {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    heap_refuser = &refuser;
    detail::run_dataplane(settings, stop_,
                          [listening](const std::string&) { ::eventfd_write(listening, 1); });
    ::_exit(0);
  }

  Scratch scratch_;
  int stop_ = ::eventfd(0, 0);
  pid_t dataplane_ = 0;
};

TEST_P(DataplaneWithAFullHeap, FailsOnlyTheProgramThatItCouldNotServe) {
  int failures = 0;
  bool was_refused = true;
  for (long granted = 0; was_refused; granted += sweep_stride()) {
    refuser.arm(granted, GetParam());
    const std::error_code code = code_from([&] {
      Node node(options);
      do_everything(node);
    });
    was_refused = refuser.disarm();
    ASSERT_TRUE(was_refused || !code) << code.message() << ", after " << granted;
    failures += code ? 1 : 0;
  }
  EXPECT_GT(failures, 0);
}

INSTANTIATE_TEST_SUITE_P(, DataplaneWithAFullHeap,
                         ::testing::Values(Lasting::once, Lasting::for_good),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace oriel::test
