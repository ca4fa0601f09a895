// Finding out, through the launcher, which ranks of `MPI_COMM_WORLD` have the layer.
#pragma once

#include <memory>

namespace oriel::mpi {

/// A collective cannot find this out, since a rank without the layer would not take part. So each
/// rank that has it puts a key in the launcher's key-value store before the host starts. The host's
/// own start-up ends with a barrier that distributes the store, and after that a missing key means
/// a missing layer.
class LauncherStore {
 public:
  /// Puts this rank's key. Call it before the host's `MPI_Init`. Null if the layer cannot reach the
  /// launcher's store without disturbing the host.
  static std::unique_ptr<LauncherStore> announce();
  virtual ~LauncherStore() = default;

  // These are for after the host's `MPI_Init`.

  /// Whether the host has distributed the keys. It is the same on every rank.
  [[nodiscard]] virtual bool is_complete() const = 0;
  [[nodiscard]] virtual bool has_layer(int rank) const = 0;
};

}  // namespace oriel::mpi
