#include "interop/mpi/datatype/elements.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <initializer_list>
#include <limits>

namespace oriel::mpi {
namespace {

enum class Family {
  signed_integer,
  unsigned_integer,
  real,
  complex,
  integer_pair,
  real_pair,
  other
};

// A host may define the Fortran types of a given size only if its compiler has them.
const std::initializer_list<MPI_Datatype> sized_integers = {
#ifdef MPI_INTEGER1
    MPI_INTEGER1,
#endif
#ifdef MPI_INTEGER2
    MPI_INTEGER2,
#endif
#ifdef MPI_INTEGER4
    MPI_INTEGER4,
#endif
#ifdef MPI_INTEGER8
    MPI_INTEGER8,
#endif
#ifdef MPI_LOGICAL1
    MPI_LOGICAL1,
#endif
#ifdef MPI_LOGICAL2
    MPI_LOGICAL2,
#endif
#ifdef MPI_LOGICAL4
    MPI_LOGICAL4,
#endif
#ifdef MPI_LOGICAL8
    MPI_LOGICAL8,
#endif
};
const std::initializer_list<MPI_Datatype> sized_reals = {
#ifdef MPI_REAL4
    MPI_REAL4,
#endif
#ifdef MPI_REAL8
    MPI_REAL8,
#endif
};
const std::initializer_list<MPI_Datatype> sized_complexes = {
#ifdef MPI_COMPLEX8
    MPI_COMPLEX8,
#endif
#ifdef MPI_COMPLEX16
    MPI_COMPLEX16,
#endif
};

bool is_among(MPI_Datatype type, std::initializer_list<MPI_Datatype> types) {
  return std::ranges::find(types, type) != types.end();
}

Family family_of(MPI_Datatype type, int combiner) {
  if (combiner == MPI_COMBINER_F90_INTEGER || is_among(type, sized_integers) ||
      is_among(type, {MPI_CHAR, MPI_SIGNED_CHAR, MPI_SHORT, MPI_INT, MPI_LONG, MPI_LONG_LONG,
                      MPI_WCHAR, MPI_INT8_T, MPI_INT16_T, MPI_INT32_T, MPI_INT64_T, MPI_AINT,
                      MPI_OFFSET, MPI_COUNT, MPI_INTEGER, MPI_LOGICAL})) {
    return Family::signed_integer;
  }
  if (is_among(type, {MPI_BYTE, MPI_PACKED, MPI_CHARACTER, MPI_UNSIGNED_CHAR, MPI_UNSIGNED_SHORT,
                      MPI_UNSIGNED, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG, MPI_UINT8_T,
                      MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T})) {
    return Family::unsigned_integer;
  }
  if (combiner == MPI_COMBINER_F90_REAL || is_among(type, sized_reals) ||
      is_among(type, {MPI_FLOAT, MPI_DOUBLE, MPI_REAL, MPI_DOUBLE_PRECISION})) {
    return Family::real;
  }
  if (combiner == MPI_COMBINER_F90_COMPLEX || is_among(type, sized_complexes) ||
      is_among(type, {MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_CXX_FLOAT_COMPLEX,
                      MPI_CXX_DOUBLE_COMPLEX, MPI_COMPLEX, MPI_DOUBLE_COMPLEX})) {
    return Family::complex;
  }
  if (type == MPI_2INTEGER) return Family::integer_pair;
  if (is_among(type, {MPI_2REAL, MPI_2DOUBLE_PRECISION})) return Family::real_pair;
  return Family::other;
}

/// The types whose element does not follow from a family and a size.
int named_element(MPI_Datatype type) {
  for (const auto& [named, element] : std::initializer_list<std::pair<MPI_Datatype, int>>{
           {MPI_LONG_DOUBLE, ORIEL_LONG_DOUBLE},
           {MPI_C_LONG_DOUBLE_COMPLEX, ORIEL_COMPLEX_LONG_DOUBLE},
           {MPI_CXX_LONG_DOUBLE_COMPLEX, ORIEL_COMPLEX_LONG_DOUBLE},
           {MPI_C_BOOL, ORIEL_BOOL},
           {MPI_CXX_BOOL, ORIEL_BOOL},
           {MPI_SHORT_INT, ORIEL_LOCATED_INT16},
           {MPI_2INT, ORIEL_LOCATED_INT32},
           {MPI_LONG_INT, ORIEL_LOCATED_INT64},
           {MPI_FLOAT_INT, ORIEL_LOCATED_FLOAT},
           {MPI_DOUBLE_INT, ORIEL_LOCATED_DOUBLE},
           {MPI_LONG_DOUBLE_INT, ORIEL_LOCATED_LONG_DOUBLE}}) {
    if (named == type) return element;
  }
  return Element::mixed;
}

Offset size_of(MPI_Datatype type) {
  MPI_Count size = 0;
  check_host(PMPI_Type_size_x(type, &size));
  return size;
}

/// Whether a Fortran type that is wider than `double`, and was asked for by its precision, is made
/// of `long double`. Only Open MPI has such types. A quadruple-precision one has the same size.
bool is_extended([[maybe_unused]] MPI_Datatype type, [[maybe_unused]] int combiner) {
#ifdef OPEN_MPI
  if (combiner != MPI_COMBINER_F90_REAL && combiner != MPI_COMBINER_F90_COMPLEX) return false;
  std::array<int, 2> precision_and_range{};
  check_host(PMPI_Type_get_contents(type, 2, 0, 0, precision_and_range.data(), nullptr, nullptr));
  return precision_and_range[0] <= std::numeric_limits<long double>::digits10;
#else
  return false;
#endif
}

}  // namespace

Element element_of_predefined(MPI_Datatype type) {
  if (const int named = named_element(type); named != Element::mixed) return {named};
  int count = 0;
  int combiner = 0;
  check_host(PMPI_Type_get_envelope(type, &count, &count, &count, &combiner));
  const Family family = family_of(type, combiner);
  const auto size = static_cast<std::uint64_t>(size_of(type));
  if (size == 0) return {};
  const int integer = ORIEL_INT8 + 2 * std::countr_zero(size);
  if (family == Family::real && size <= sizeof(double))
    return {size == sizeof(float) ? ORIEL_FLOAT : ORIEL_DOUBLE};
  if (family == Family::complex && size <= 2 * sizeof(double)) {
    return {size == 2 * sizeof(float) ? ORIEL_COMPLEX_FLOAT : ORIEL_COMPLEX_DOUBLE};
  }
  if (is_extended(type, combiner))
    return {family == Family::real ? ORIEL_LONG_DOUBLE : ORIEL_COMPLEX_LONG_DOUBLE};
  if (family == Family::real_pair && size <= 2 * sizeof(double))
    return {size == 2 * sizeof(float) ? ORIEL_LOCATED_FLOAT_FLOAT : ORIEL_LOCATED_DOUBLE_DOUBLE};
  if (family == Family::integer_pair && size == 2 * sizeof(int)) return {ORIEL_LOCATED_INT32};
  if (size > sizeof(std::uint64_t)) {
    return {size == 2 * sizeof(double) ? ORIEL_COMPLEX_DOUBLE : ORIEL_COMPLEX_LONG_DOUBLE, true};
  }
  return {family == Family::signed_integer ? integer : integer + 1, family == Family::other};
}

// A pair is a value, and then an `int` at the next multiple of its size.
Typemap typemap_of_predefined(MPI_Datatype type, Padding padding) {
  constexpr Offset index = sizeof(int);
  const Offset size = size_of(type);
  MPI_Count start = 0;
  MPI_Count extent = 0;
  check_host(PMPI_Type_get_extent_x(type, &start, &extent));
  if (size == extent || size == 0) return Typemap({0, size});
  if (padding == Padding::included) return Typemap({0, extent});
  Typemap pair({0, size - index});
  pair.append(Typemap({(size - 1) / index * index, index}));
  return pair;
}

int other_reduction_of(MPI_Op operation) {
  for (const auto& [named, reduction] :
       std::initializer_list<std::pair<MPI_Op, int>>{{MPI_NO_OP, ORIEL_NO_OP},
                                                     {MPI_REPLACE, ORIEL_REPLACE},
                                                     {MPI_MIN, ORIEL_MIN},
                                                     {MPI_MAX, ORIEL_MAX},
                                                     {MPI_PROD, ORIEL_PRODUCT},
                                                     {MPI_BAND, ORIEL_BIT_AND},
                                                     {MPI_BOR, ORIEL_BIT_OR},
                                                     {MPI_BXOR, ORIEL_BIT_XOR},
                                                     {MPI_LAND, ORIEL_LOGICAL_AND},
                                                     {MPI_LOR, ORIEL_LOGICAL_OR},
                                                     {MPI_LXOR, ORIEL_LOGICAL_XOR},
                                                     {MPI_MINLOC, ORIEL_MIN_LOC},
                                                     {MPI_MAXLOC, ORIEL_MAX_LOC}}) {
    if (named == operation) return reduction;
  }
  refuse(MPI_ERR_OP, "an accumulate takes only a predefined operation");
}

}  // namespace oriel::mpi
