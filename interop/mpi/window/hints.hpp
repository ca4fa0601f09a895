// The info keys of windows and of memory.
#pragma once

#include <mpi.h>

#include <map>
#include <string>
#include <vector>

namespace oriel::mpi {

/// The keys that say how memory is to be allocated.
struct MemoryHints {
  static MemoryHints of(MPI_Info info);

  MPI_Aint alignment = 1;  ///< 0 if the key's value is no power of two.
  bool is_noncontiguous = false;
  bool is_for_dataplane = false;
};

[[noreturn]] void refuse_alignment();
MPI_Aint page_size() noexcept;

/// The standard's keys for a window are kept and reported. A key `oriel_NAME` sets the window's
/// option `NAME` when it is made.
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
