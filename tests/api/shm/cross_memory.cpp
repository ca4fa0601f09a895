#include "tests/api/shm/cross_memory.hpp"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>

#include "cli/failure.hpp"
#include "tests/api/shm/job.hpp"

namespace {

std::atomic<std::size_t> bytes_read = 0;
std::atomic<std::size_t> refusals = 0;

}  // namespace

// Takes the place of the C library's wrapper.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): those are reserved
ssize_t process_vm_readv(pid_t process, const iovec* here, unsigned long here_count,
                         const iovec* there, unsigned long there_count,
                         unsigned long flags) noexcept {
  const ssize_t count =
      syscall(SYS_process_vm_readv, process, here, here_count, there, there_count, flags);
  count < 0 ? ++refusals : bytes_read += here->iov_len;
  return count;
}

namespace oriel::test {

std::size_t bytes_read_across() noexcept { return bytes_read; }
std::size_t reads_refused() noexcept { return refusals; }

void forbid_cross_memory_attach() {
  std::array<sock_filter, 5> rules{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
  }};
  const sock_fprog program{rules.size(), rules.data()};
  cli::checked(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl");
  ASSERT_EQ(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program), 0);
}

bool has_cross_memory_attach() {
  const Flag is_ready;
  const Child sibling([&] {
    is_ready.raise();
    pause();
  });
  is_ready.wait();
  return Child([&] {
           char byte = 0;
           const iovec here{&byte, 1};
           const iovec there{&refusals, 1};
           if (process_vm_readv(sibling.id(), &here, 1, &there, 1, 0) != 1) _exit(EXIT_FAILURE);
         })
      .passes();
}

}  // namespace oriel::test
