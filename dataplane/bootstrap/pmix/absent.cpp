// Replaces the PMIx client in a build without PMIx.
#include "dataplane/bootstrap/pmix/client.hpp"

namespace oriel::dataplane::pmix {

LaunchedJob& job() {
  throw Error(Errc::bad_option,
              "a PMIx launcher started this program, but Oriel was built without PMIx; install "
              "libpmix-dev and build it with -Dpmix=enabled, or set ORIEL_RANK and ORIEL_SIZE");
}

}  // namespace oriel::dataplane::pmix
