// `oriel bench`: measures a job of two ranks through the public API.
#pragma once

namespace oriel::bench {

struct Settings {
  bool plain = false;          ///< Prints `name value` lines for scripts. Overrides `brief`.
  bool sizes = false;          ///< Prints such lines for each size of transfer instead.
  bool create_window = false;  ///< Makes the windows over the program's own memory.
  bool brief = false;          ///< Prints only the main latencies and rates.
};

/// Joins the job, measures, and returns the process's exit status. Rank 0 prints. Throws `Error`.
int run(const Settings& settings);

}  // namespace oriel::bench
