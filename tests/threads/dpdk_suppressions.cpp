// Keeps ThreadSanitizer from reporting on DPDK's control plane.
//
// DPDK is not instrumented, so the sanitizer misses the spin locks that order its interrupt thread
// with the others, yet sees the C library calls that they guard. Only calls made straight from
// these two libraries are ignored. All of Oriel's code is checked, even where DPDK calls it.
#include <oriel/error.hpp>

// NOLINTNEXTLINE(readability-identifier-naming): the sanitizer chooses this name
extern "C" ORIEL_API const char* __tsan_default_suppressions() {
  return "called_from_lib:librte_eal.so\n"
         "called_from_lib:librte_net_memif.so\n";
}
