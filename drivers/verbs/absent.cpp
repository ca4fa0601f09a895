// Stands where the driver would, in a build without rdma-core.
#include "drivers/verbs/wire.hpp"

namespace oriel::drivers::verbs {

std::unique_ptr<rdma::Device> open(const Options& /*options*/, pools::FragmentPool& /*pool*/,
                                   const OpenParams& /*owner*/) {
  throw Error(Errc::wire_unavailable,
              "this Oriel was built without verbs; install libibverbs-dev, and build it again with "
              "-Dverbs=enabled");
}

}  // namespace oriel::drivers::verbs
