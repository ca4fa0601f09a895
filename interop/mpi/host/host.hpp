// Interposing on the host MPI, which is the implementation that the program is linked with, and
// calling the definitions that the layer hides.
#pragma once

#include <mpi.h>

#include <tuple>

// GCC warns unless an alias has the `nothrow` attribute that it has inferred for the target. In
// Clang the attribute would change the alias's type.
#ifdef __clang__
#define ORIEL_ALIAS(target) __attribute__((alias(target)))
#else
#define ORIEL_ALIAS(target) __attribute__((alias(target), nothrow))
#endif

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name

/// Begins the definition of an MPI function, and aliases its `PMPI_` name to it, because the hosts'
/// Fortran bindings and profiling tools call that name.
#define ORIEL_DEFINE(name)                              \
  extern "C" decltype(name) P##name ORIEL_ALIAS(#name); \
  int name

// NOLINTEND(bugprone-macro-parentheses)

/// The host's own version of a call that the layer defines.
#define ORIEL_HOST(name) \
  reinterpret_cast<decltype(&(name))>(::oriel::mpi::next_definition("P" #name))

namespace oriel::mpi {

/// The function that the layer's own definition of `name` hides, or null. It searches the loader's
/// tables, so keep the result where speed matters. `library` names where to look if the program has
/// loaded that out of the layer's sight, with `RTLD_LOCAL`.
void* next_definition(const char* name, const char* library = nullptr) noexcept;
/// The host's own version of the call with this name, which starts with `MPI_`.
void* host_definition(const char* name) noexcept;

/// One of the program's calls, with all that is needed to pass it on to the host.
template <class... Arguments>
struct Call {
  [[gnu::always_inline]] explicit Call(const char* call_name, Arguments... call_arguments) noexcept
      : name(call_name), arguments(call_arguments...) {}

  /// `definition` is what `host_definition(name)` gave.
  [[gnu::always_inline]] int pass_to(void* definition) const noexcept {
    return std::apply(reinterpret_cast<int (*)(Arguments...)>(definition), arguments);
  }

  const char* name;
  std::tuple<Arguments...> arguments;
};

/// A private copy of `MPI_COMM_SELF` with `MPI_ERRORS_RETURN`. No message is ever sent on it.
MPI_Comm self_communicator();

/// Owns an `MPI_Group`.
class HostGroup {
 public:
  explicit HostGroup(MPI_Group group = MPI_GROUP_NULL) noexcept : group_(group) {}
  static HostGroup of(MPI_Comm communicator);
  HostGroup(HostGroup&& other) noexcept;
  HostGroup& operator=(HostGroup&& other) noexcept;
  ~HostGroup();

  [[nodiscard]] MPI_Group get() const noexcept { return group_; }
  [[nodiscard]] int size() const;
  /// How many processes the two have in common.
  [[nodiscard]] int overlap(const HostGroup& other) const;
  [[nodiscard]] bool contains(const HostGroup& other) const {
    return overlap(other) == other.size();
  }

 private:
  MPI_Group group_;
};

}  // namespace oriel::mpi
