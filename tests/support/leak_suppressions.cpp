// The leaks in other libraries that LeakSanitizer is to ignore.
#include <oriel/error.hpp>

// DPDK 22.11.11 miscounts the users of an af_xdp port's memory, and so never has libxdp free it.
// Nor does it have libbpf free the filter's program.
// PMIx 4.2 leaves some of its own tables behind.
// NOLINTNEXTLINE(readability-identifier-naming): the sanitizer chooses this name
extern "C" ORIEL_API const char* __lsan_default_suppressions() {
  return "leak:xsk_umem__create\nleak:libbpf\nleak:libpmix";
}
