// Stands where PMIx's client would, in a build without it.
#include "dataplane/pmix/job.hpp"

namespace oriel::dataplane::pmix {

const Job& join(Time /*deadline*/) {
  throw Error(Errc::bad_option,
              "a PMIx launcher started this program, but Oriel was built without PMIx; install "
              "libpmix-dev and build it with -Dpmix=enabled, or set ORIEL_RANK and ORIEL_SIZE");
}

std::uint64_t next_meeting(Time /*deadline*/) { return 0; }
void tell(std::uint64_t /*meeting*/, const std::string& /*line*/) {}
std::vector<std::string> hear(std::uint64_t /*meeting*/, Time /*deadline*/) { return {}; }

}  // namespace oriel::dataplane::pmix
