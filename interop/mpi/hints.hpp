// A window's info keys.
#pragma once

#include <mpi.h>

#include <map>
#include <string>
#include <vector>

namespace oriel::mpi {

/// The standard's keys only promise things, so they are kept and reported. A key `oriel_NAME` sets
/// the window's option `NAME` when it is made.
class Hints {
 public:
  Hints(MPI_Info info, int flavour);

  /// Takes the standard's keys that may change.
  void update(MPI_Info info);
  /// The caller frees it.
  [[nodiscard]] MPI_Info as_info() const;
  /// Each is `name=value`.
  [[nodiscard]] std::vector<std::string> options() const;

 private:
  std::map<std::string, std::string> values_;
};

}  // namespace oriel::mpi
