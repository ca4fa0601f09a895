#include "api/logger.hpp"

#include "api/state.hpp"
#include "dataplane/recovery/logger_service.hpp"

void oriel::detail::run_logger(Node& node, const std::string& directory, int stop) {
  dataplane::serve_as_logger(Handles::state(node), directory, stop);
}
