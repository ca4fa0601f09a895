#include "telemetry/telemetry.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <rte_eal.h>
#include <rte_lcore.h>
#include <rte_telemetry.h>
#include <rte_version.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <oriel/error.hpp>
#include <utility>

#include "base/descriptor.hpp"
#include "base/directory.hpp"
#include "base/heap.hpp"
#include "base/scope_exit.hpp"
#include "base/thread.hpp"

// DPDK exports this function but does not declare it. Calling it directly spares a rank on shared
// memory the fifth of a second that starting an EAL takes.
extern "C" int rte_telemetry_init(const char* directory, const char* version, cpu_set_t* cores,
                                  int (*log)(std::uint32_t, std::uint32_t, const char*, ...),
                                  std::uint32_t log_type);

namespace oriel::telemetry {
namespace {

struct Publisher {
  std::mutex mutex;
  base::List<Publication, &Publication::hook> sources;
  // Telemetry keeps pointers to these.
  std::string directory;
  cpu_set_t cores{};
};

// Never destroyed: telemetry's threads outlive static destructors.
Publisher& publisher() {
  static Publisher& only = *new Publisher;
  return only;
}

void add_row(rte_tel_data* page, std::size_t number, const ReportRow& row) {
  rte_tel_data* fields = rte_tel_data_alloc();
  if (fields == nullptr) return;
  rte_tel_data_start_dict(fields);
  rte_tel_data_add_dict_string(fields, "kind", row.kind);
  for (const auto& [name, text] : row.labels) {
    rte_tel_data_add_dict_string(fields, name, text.c_str());
  }
  for (const auto& [name, figure] : row.figures) rte_tel_data_add_dict_u64(fields, name, figure);
  rte_tel_data_add_dict_container(page, std::to_string(number).c_str(), fields, 0);
}

// A `thread_local` would do, but the C library aborts if it has no memory to register its
// destructor.
std::vector<ReportRow>& own_snapshot() {
  using Rows = std::vector<ReportRow>;
  static pthread_key_t key;
  static const bool has_key =
      ::pthread_key_create(&key, [](void* rows) { delete static_cast<Rows*>(rows); }) == 0;
  if (!has_key) base::throw_heap_full();
  if (void* rows = ::pthread_getspecific(key)) return *static_cast<Rows*>(rows);
  auto rows = std::make_unique<Rows>();
  if (::pthread_setspecific(key, rows.get()) != 0) base::throw_heap_full();
  return *rows.release();
}

// A telemetry reply holds 16 KiB, so the rows come in pages. DPDK gives each reader a thread, which
// keeps the snapshot between pages. With a full heap, the reader gets no reply.
int answer(const char* /*command*/, const char* first_row, rte_tel_data* page) noexcept try {
  constexpr std::size_t rows_to_a_page = 8;
  std::vector<ReportRow>& rows = own_snapshot();
  const std::size_t first = first_row != nullptr ? std::strtoull(first_row, nullptr, 10) : 0;
  if (first == 0) {
    rows.clear();
    const std::lock_guard lock(publisher().mutex);
    for (const Publication& source : publisher().sources) {
      if (source.process == ::getpid()) source.describe({rows});
    }
  }
  rte_tel_data_start_dict(page);
  rte_tel_data_add_dict_u64(page, "count", rows.size());
  for (std::size_t at = first; at < rows.size() && at < first + rows_to_a_page; ++at) {
    add_row(page, at, rows[at]);
  }
  return 0;
} catch (const std::exception&) {
  return -1;
}

// The path of `descriptor` if it is this process's socket in `directory`, or else an empty one.
std::string socket_path(int descriptor, const std::string& directory) {
  sockaddr_un name{};
  ucred maker{};
  socklen_t name_size = sizeof name - 1;
  socklen_t maker_size = sizeof maker;
  const bool is_ours =
      ::getsockname(descriptor, reinterpret_cast<sockaddr*>(&name), &name_size) == 0 &&
      std::string_view(name.sun_path).starts_with(directory + "/dpdk_telemetry.v2") &&
      ::getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &maker, &maker_size) == 0 &&
      maker.pid == ::getpid();
  return is_ours ? name.sun_path : "";
}

// Opens this process's socket in `directory`, and never closes it: that descriptor is how `oriel
// stat` finds the socket, named or not. DPDK silently numbers a name that is taken, hence the
// search. A right `guess` spares it a look at the descriptor of every rank on the host.
bool hold_socket(const std::string& directory, int guess = -1) {
  std::string path = socket_path(guess, directory);
  if (path.empty()) {
    base::for_each_entry("/proc/self/fd", [&](std::string_view number) {
      if (path.empty()) path = socket_path(std::stoi(std::string(number)), directory);
    });
  }
  return ::open(path.c_str(), O_PATH | O_CLOEXEC) >= 0;
}

int log_nothing(std::uint32_t /*level*/, std::uint32_t /*type*/, const char* /*format*/, ...) {
  return 0;
}

bool listen_in(const std::string& directory) {
  Publisher& self = publisher();
  self.directory = directory;
  ::sched_getaffinity(0, sizeof self.cores, &self.cores);
  const int lowest_free = base::Descriptor(::open("/", O_PATH | O_CLOEXEC)).get();
  // Telemetry's threads inherit this one's blocked signals.
  base::start_thread([&self] {
    rte_telemetry_init(self.directory.c_str(), rte_version(), &self.cores, log_nothing, 0);
  }).join();
  return hold_socket(directory, lowest_free);
}

// Failures are ignored: a program must still run where it cannot be monitored.
void listen_namelessly() {
  std::error_code ignored;
  std::string directory = std::filesystem::temp_directory_path(ignored) / "oriel-XXXXXX";
  if (ignored || ::mkdtemp(directory.data()) == nullptr) return;
  const base::ScopeExit remove{[&] {
    const base::ReserveScope scope(base::UseReserve::always);
    base::remove_directory(directory);
  }};
  listen_in(directory);
}

}  // namespace

void start_telemetry(const std::string& directory) {
  static std::mutex mutex;
  static pid_t started_in = 0;  // a forked child has none of the threads
  const std::lock_guard lock(mutex);
  if (started_in == ::getpid()) return;
  if (rte_lcore_count() != 0 && hold_socket(rte_eal_get_runtime_dir())) {
    // The program's own EAL listens already.
  } else if (directory.empty()) {
    listen_namelessly();
  } else if (::access(directory.c_str(), W_OK | X_OK) != 0 || !listen_in(directory)) {
    throw Error(Errc::bad_option,
                fmt::format("cannot put a telemetry socket in '{}'; give a writable directory with "
                            "a path of under 90 bytes",
                            directory));
  }
  if (std::exchange(started_in, ::getpid()) != 0) return;
  rte_telemetry_register_cmd("/oriel/rows", answer,
                             "Returns a page of Oriel's counters. Parameters: int first row");
}

Publication::Publication(Describe describer) : describe(std::move(describer)) {
  const std::lock_guard lock(publisher().mutex);
  publisher().sources.push_back(*this);
}

Publication::~Publication() {
  const std::lock_guard lock(publisher().mutex);
  hook.unlink();
}

}  // namespace oriel::telemetry
