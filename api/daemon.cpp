// The dataplane process, for the `oriel` command.
#include "dataplane/daemon/daemon.hpp"

namespace oriel {

void detail::run_dataplane(const DaemonOptions& options, int stop,
                           const std::function<void(const std::string&)>& log) {
  dataplane::Daemon daemon(options, log);
  log(fmt::format("listening at {:?}", options.socket));
  daemon.serve(stop);
  log("draining");
}

}  // namespace oriel
