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
                                "reduce",
                                "gather",
                                "scatter",
                                "alltoall",
                                "reduce_scatter",
                                "scan",
                                "exclusive_scan",
                                "duplicate",
                                "split",
                                "split_by_host",
                                "a call that makes a window",
                                "fence",
                                "a last fence (no_succeed or ~FenceEpoch)",
                                "set_options",
                                "free or ~Window",
                                "alltoallv",
                                "alltoallv",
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

// Such as "(sum) of 3 int64".
std::string describe_operands(const Call& call) {
  if (const std::uint32_t size = call.own_element_size; size != 0) {
    return fmt::format("(the program's own) of {} elements of {} bytes", call.bytes / size, size);
  }
  if (!datatype::supports(call.element, call.reduction)) return "(unknown)";
  return fmt::format("({}) of {} {}", name_in(reduction_names, call.reduction),
                     call.bytes / datatype::size_of(call.element),
                     name_in(element_names, call.element));
}

}  // namespace

Call Call::of(const Arguments& arguments) noexcept {
  const detail::Combiner& combiner = arguments.combiner;
  Call call{static_cast<Kind>(arguments.kind), combiner.element, combiner.reduction,
            arguments.has_counts(), static_cast<std::uint32_t>(arguments.root)};
  if (!combiner.is_built_in())
    call.own_element_size = static_cast<std::uint32_t>(combiner.element_size);
  if (call.has_counts == 0) {
    const bool is_input_a_block = call.kind == Kind::gather || call.kind == Kind::allgather;
    call.bytes =
        is_input_a_block ? arguments.input.bytes().size() : arguments.output.bytes().size();
  } else if (call.kind != Kind::alltoall) {
    std::uint64_t total = 0;
    std::uint64_t hash = 0;
    for (const std::size_t count : arguments.counts) {
      total += count * arguments.unit;
      hash = add_to_hash(hash, count * arguments.unit);
    }
    call.bytes = total;
    call.counts_hash = static_cast<std::uint32_t>(hash >> 32);
  }
  return call;
}

std::string Call::name() const {
  return fmt::format("{}{}", name_in(kind_names, kind), has_counts != 0 ? "v" : "");
}

std::string Call::describe() const {
  const char* extent = has_counts != 0 ? "in all" : "each";
  switch (kind) {
    case Kind::broadcast:
      return fmt::format("broadcast of {} bytes from rank {}", bytes.value(), root.value());
    case Kind::gather:
      return fmt::format("{} of {} bytes {} to rank {}", name(), bytes.value(), extent,
                         root.value());
    case Kind::scatter:
      return fmt::format("{} of {} bytes {} from rank {}", name(), bytes.value(), extent,
                         root.value());
    case Kind::allgather:
      return fmt::format("{} of {} bytes {}", name(), bytes.value(), extent);
    case Kind::alltoall:
      return has_counts != 0 ? name() : fmt::format("alltoall of {} bytes", bytes.value());
    case Kind::block_to:
      return fmt::format("{} with {} bytes for rank {}", name(), bytes.value(), root.value());
    case Kind::block_from:
      return fmt::format("{} with {} bytes from rank {}", name(), bytes.value(), root.value());
    case Kind::reduce:
      return fmt::format("reduce {} to rank {}", describe_operands(*this), root.value());
    case Kind::reduce_scatter:
      return fmt::format("{} {} {}", name(), describe_operands(*this), extent);
    case Kind::allreduce:
    case Kind::scan:
    case Kind::exclusive_scan:
      return fmt::format("{} {}", name(), describe_operands(*this));
    default:
      return name();
  }
}

std::string Mismatch::describe() const {
  const auto [first, second] =
      one.rank <= other.rank ? std::pair(one, other) : std::pair(other, one);
  const std::string first_call = first.call.describe();
  const std::string second_call = second.call.describe();
  const char* difference = differs() ? " with other counts" : " on another group or window";
  return fmt::format("rank {} called {} where rank {} called {}{}", first.rank.value(), first_call,
                     second.rank.value(), second_call, first_call == second_call ? difference : "");
}

}  // namespace oriel::collective
