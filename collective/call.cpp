#include "collective/call.hpp"

#include <fmt/core.h>

#include <utility>

namespace oriel::collective {
namespace {

// A peer's call may hold any number.
template <class Enum, std::size_t Count>
const char* name_in(const std::array<const char*, Count>& names, Enum value) {
  const auto index = static_cast<std::size_t>(value);
  return index < Count ? names[index] : "unknown";
}

constexpr std::array kind_names{"barrier",
                                "broadcast",
                                "allgather",
                                "allreduce",
                                "duplicate",
                                "split",
                                "split_by_host",
                                "a call that makes a window",
                                "fence",
                                "a last fence (no_succeed or ~FenceEpoch)",
                                "set_options",
                                "free or ~Window",
                                "a send",
                                "a receive",
                                "complete or an exposure's wait",
                                "a probe",
                                "a wait for any",
                                "an empty completion queue's wait",
                                "~Group",
                                "close or ~Node"};
static_assert(kind_names.size() == static_cast<std::size_t>(Call::Kind::leave_job) + 1);

constexpr std::array element_names{"int8",
                                   "uint8",
                                   "int16",
                                   "uint16",
                                   "int32",
                                   "uint32",
                                   "int64",
                                   "uint64",
                                   "float",
                                   "double",
                                   "long double",
                                   "complex float",
                                   "complex double",
                                   "complex long double",
                                   "bool",
                                   "located int16",
                                   "located int32",
                                   "located int64",
                                   "located float",
                                   "located double",
                                   "located long double",
                                   "located float with a float index",
                                   "located double with a double index"};
static_assert(element_names.size() == datatype::element_count);

constexpr std::array reduction_names{
    "sum",         "product",    "min",         "max",     "bit_and", "bit_or",  "bit_xor",
    "logical_and", "logical_or", "logical_xor", "replace", "no_op",   "min_loc", "max_loc"};
static_assert(reduction_names.size() == datatype::reduction_count);

}  // namespace

std::string Call::describe() const {
  switch (kind) {
    case Kind::broadcast:
      return fmt::format("broadcast of {} bytes from rank {}", bytes.value(), root.value());
    case Kind::allgather:
      return fmt::format("allgather of {} bytes each", bytes.value());
    case Kind::allreduce:
      return fmt::format("allreduce ({}) of {} {}", name_in(reduction_names, reduction),
                         bytes / datatype::size_of(element), name_in(element_names, element));
    default:
      return name_in(kind_names, kind);
  }
}

std::string Mismatch::describe() const {
  const auto [first, second] =
      one.rank <= other.rank ? std::pair(one, other) : std::pair(other, one);
  return fmt::format("rank {} called {} where rank {} called {}{}", first.rank.value(),
                     first.call.describe(), second.rank.value(), second.call.describe(),
                     one.call == other.call ? " on another group or window" : "");
}

}  // namespace oriel::collective
