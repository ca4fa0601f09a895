// A window's attributes, in C and in Fortran.
//
// The host keeps the program's own. The predefined ones are answered here, since the host's would
// describe its empty window. These are the only calls whose Fortran bindings do not pass through
// the C ones, so each host's are covered too.
#include "interop/mpi/window/window.hpp"

namespace oriel::mpi {
namespace {

/// A predefined attribute. C gets a pointer to the value, except for the base. Fortran gets the
/// value.
struct Predefined {
  void* in_c;
  MPI_Aint in_fortran;
};

std::optional<Predefined> predefined(MPI_Win handle, int key) noexcept {
  Window* window = windows->find(handle);
  if (window == nullptr) return std::nullopt;
  if (key == MPI_WIN_BASE) return {{window->base, reinterpret_cast<MPI_Aint>(window->base)}};
  if (key == MPI_WIN_SIZE) return {{&window->size, window->size}};
  if (key == MPI_WIN_DISP_UNIT) return {{&window->unit, window->unit}};
  if (key == MPI_WIN_CREATE_FLAVOR) return {{&window->flavour, window->flavour}};
  if (key == MPI_WIN_MODEL) return {{&window->model, window->model}};
  return std::nullopt;
}

/// Tracks the keys of the program's attributes, for `MPI_Win_free`. `code` is the result of the
/// host's set or delete.
int note_attribute(int code, const char* call, MPI_Win handle, int key, bool is_set) noexcept try {
  const Window* window = code == MPI_SUCCESS ? windows->find(handle) : nullptr;
  if (window == nullptr) return code;
  const std::lock_guard lock(window->mutable_state->mutex);
  std::set<int>& keys = window->mutable_state->attribute_keys;
  is_set ? void(keys.insert(key)) : void(keys.erase(key));
  return MPI_SUCCESS;
} catch (...) {
  return report_on_window(handle, call, current_error());
}

}  // namespace
}  // namespace oriel::mpi

using namespace oriel::mpi;

// The host checks the arguments, and says that a predefined attribute is there.
ORIEL_DEFINE(MPI_Win_get_attr)(MPI_Win handle, int key, void* value, int* flag) {
  static const auto in_host = ORIEL_HOST(MPI_Win_get_attr);
  if (const int code = in_host(handle, key, value, flag)) return code;
  if (const auto answer = predefined(handle, key)) *static_cast<void**>(value) = answer->in_c;
  return MPI_SUCCESS;
}

ORIEL_DEFINE(MPI_Win_set_attr)(MPI_Win handle, int key, void* value) {
  static const auto in_host = ORIEL_HOST(MPI_Win_set_attr);
  return note_attribute(in_host(handle, key, value), __func__, handle, key, true);
}

ORIEL_DEFINE(MPI_Win_delete_attr)(MPI_Win handle, int key) {
  static const auto in_host = ORIEL_HOST(MPI_Win_delete_attr);
  return note_attribute(in_host(handle, key), __func__, handle, key, false);
}

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses): the names are the hosts'
extern "C" {

#ifdef OPEN_MPI

static constexpr const char* fortran_library = "libmpi_mpifh.so.40";

void ompi_win_get_attr_f(MPI_Fint* handle, MPI_Fint* key, MPI_Aint* value, void* flag,
                         MPI_Fint* error) {
  static const auto in_host =
      reinterpret_cast<decltype(&ompi_win_get_attr_f)>(next_definition(__func__, fortran_library));
  in_host(handle, key, value, flag, error);
  if (const auto answer = predefined(PMPI_Win_f2c(*handle), *key)) *value = answer->in_fortran;
}

void ompi_win_set_attr_f(MPI_Fint* handle, MPI_Fint* key, MPI_Aint* value, MPI_Fint* error) {
  static const auto in_host =
      reinterpret_cast<decltype(&ompi_win_set_attr_f)>(next_definition(__func__, fortran_library));
  MPI_Fint code = MPI_SUCCESS;
  in_host(handle, key, value, &code);
  code = note_attribute(code, "MPI_Win_set_attr", PMPI_Win_f2c(*handle), *key, true);
  if (error != nullptr) *error = code;
}

/// Each spelling that a Fortran compiler may give the call, and its profiling name.
#define ORIEL_FORTRAN_NAMES(lower, upper)                                                        \
  ORIEL_ALIAS("o" #lower "_f")                                                                   \
  decltype(o##lower##_f) lower, lower##_, lower##__, upper, p##lower, p##lower##_, p##lower##__, \
      P##upper

ORIEL_FORTRAN_NAMES(mpi_win_get_attr, MPI_WIN_GET_ATTR);
ORIEL_FORTRAN_NAMES(mpi_win_set_attr, MPI_WIN_SET_ATTR);

#else

// In Fortran, each predefined key is one more than in C.
int MPII_Win_get_attr(MPI_Win handle, int key, void* value, int* flag, int language) {
  static const auto in_host =
      reinterpret_cast<decltype(&MPII_Win_get_attr)>(next_definition(__func__));
  if (const int code = in_host(handle, key, value, flag, language)) return code;
  if (const auto answer = predefined(handle, key - 1))
    *static_cast<MPI_Aint*>(value) = answer->in_fortran;
  return MPI_SUCCESS;
}

int MPII_Win_set_attr(MPI_Win handle, int key, void* value, int language) {
  static const auto in_host =
      reinterpret_cast<decltype(&MPII_Win_set_attr)>(next_definition(__func__));
  const int code = in_host(handle, key, value, language);
  return note_attribute(code, "MPI_Win_set_attr", handle, key, true);
}

#endif
}
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)
