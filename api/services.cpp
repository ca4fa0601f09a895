// The dataplane process and the event logger, for the `oriel` command.
#include "api/logger.hpp"
#include "api/state.hpp"
#include "dataplane/daemon/daemon.hpp"
#include "dataplane/recovery/remote_logger.hpp"

namespace oriel {

void detail::run_dataplane(const DaemonOptions& options, int stop,
                           const std::function<void(const std::string&)>& log) {
  dataplane::Daemon daemon(options, log);
  log(fmt::format("listening at {:?}", options.socket));
  daemon.serve(stop);
  log("draining");
}

void detail::run_logger(Node& node, const std::string& directory, int stop) {
  dataplane::serve_as_logger(Handles::state(node), directory, stop);
}

}  // namespace oriel
