#include "pools/eal.hpp"

#include <fmt/format.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_log.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <optional>
#include <oriel/error.hpp>
#include <utility>
#include <vector>

#include "base/directory.hpp"
#include "base/heap.hpp"
#include "base/thread.hpp"
#include "pools/headroom.hpp"

namespace oriel::pools {
namespace {

struct Log {
  std::mutex mutex;
  std::string text;
};

// Never destroyed: the EAL's threads outlive static destructors.
Log& captured_log() {
  static Log& log = *new Log;
  return log;
}

// DPDK's C code calls this, often to say that memory is short, so it must not throw.
ssize_t capture(void* /*cookie*/, const char* text, std::size_t size) noexcept try {
  constexpr std::size_t kept = 512;
  const base::ReserveScope scope(base::UseReserve::never);
  Log& log = captured_log();
  const std::lock_guard lock(log.mutex);
  log.text.append(text, size);
  // The first lines tend to give the cause, and the last ones the outcome.
  if (log.text.size() > kept) log.text.erase(kept / 2, log.text.size() - kept);
  return static_cast<ssize_t>(size);
} catch (const std::exception&) {
  return 0;
}

// Without a NIC, the heap serves only the ports' own structures. Pools map their memory themselves,
// which lets them use hugepages where there are some, and do without when another rank took the
// last.
std::vector<std::string> memory_options(std::optional<rte_iova_mode> nic_mode) {
  if (!nic_mode) return {"--no-huge", "--no-pci", "--no-shconf", "-m32"};
  // Hugepages are taken as they are needed, with no hugetlbfs mount. Allowing only a device that
  // cannot exist keeps the EAL off all others, until a port asks for its own.
  std::vector<std::string> words{"--in-memory", "--allow=ffff:ff:1f.7",
                                 *nic_mode == RTE_IOVA_PA ? "--iova-mode=pa" : "--iova-mode=va"};
  // mlx5's subfunctions are on another bus, whose driver need not be installed elsewhere.
  bool has_subfunctions = false;
  base::for_each_entry("/sys/bus/auxiliary/devices", [&](std::string_view device) {
    has_subfunctions |= device.starts_with("mlx5_core.sf.");
  });
  if (has_subfunctions) words.emplace_back("--allow=auxiliary:");
  return words;
}

void initialise(std::optional<rte_iova_mode> nic_mode) {
  rte_openlog_stream(::fopencookie(nullptr, "w", {nullptr, capture, nullptr, nullptr}));
  std::vector<std::string> words = memory_options(nic_mode);
  words.insert(words.begin(), {"oriel", "--no-telemetry", "--log-level=*:error",
                               fmt::format("--lcores=0@{}", ::sched_getcpu()),
                               fmt::format("--file-prefix=oriel{}", ::getpid())});
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  const int result = rte_eal_init(static_cast<int>(words.size()), arguments.data());
  ::rmdir(rte_eal_get_runtime_dir());  // made even when there is nothing to keep in it
  if (result < 0) {
    throw Error(Errc::wire_unavailable,
                fmt::format("DPDK did not start: {}. {}", rte_strerror(rte_errno), take_eal_log()));
  }
}

std::exception_ptr try_to_start(std::optional<rte_iova_mode> nic_mode) {
  std::exception_ptr failure;
  if (rte_lcore_count() != 0) return failure;
  // DPDK aborts if its interrupt thread can get no descriptor. This failure is thrown and not
  // stored, so a later call tries again.
  require_headroom("DPDK");
  // rte_eal_init pins the thread that calls it, so that thread is not the program's.
  base::start_thread([&] {
    try {
      initialise(nic_mode);
    } catch (...) {
      failure = std::current_exception();
    }
  }).join();
  return failure;
}

void start_once(std::optional<rte_iova_mode> nic_mode) {
  static const std::exception_ptr failure = try_to_start(nic_mode);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

void start_eal() { start_once(std::nullopt); }

void start_eal_for_nic(rte_iova_mode mode) {
  start_once(mode);
  if (rte_eal_has_hugepages() == 0 || rte_eal_has_pci() == 0) {
    throw Error(Errc::wire_unavailable,
                "DPDK already runs in this process without hugepages or without PCI, and starts "
                "only once; make the node on the pci wire before any on another DPDK wire");
  }
  if (mode == RTE_IOVA_PA && rte_eal_iova_mode() != RTE_IOVA_PA) {
    throw Error(Errc::wire_unavailable,
                "DPDK already runs in this process on virtual addresses, which need an IOMMU; make "
                "the node for the NIC that has none first");
  }
}

std::mutex& control_plane() noexcept {
  static std::mutex mutex;
  return mutex;
}

std::string take_eal_log() {
  Log& log = captured_log();
  const std::lock_guard lock(log.mutex);
  std::replace(log.text.begin(), log.text.end(), '\n', ' ');
  return std::exchange(log.text, {});
}

}  // namespace oriel::pools
