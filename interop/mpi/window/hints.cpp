#include "interop/mpi/window/hints.hpp"

#include <unistd.h>

#include <array>
#include <bit>
#include <charconv>
#include <string_view>

#include "interop/mpi/host/errors.hpp"

namespace oriel::mpi {
namespace {

constexpr std::string_view own_prefix = "oriel_";
constexpr const char* alignment_key = "mpi_minimum_memory_alignment";
constexpr const char* noncontiguous_key = "alloc_shared_noncontig";

std::map<std::string, std::string> entries_of(MPI_Info info) {
  std::map<std::string, std::string> entries;
  int count = 0;
  if (info != MPI_INFO_NULL) check_host(PMPI_Info_get_nkeys(info, &count));
  for (int index = 0; index < count; ++index) {
    std::array<char, MPI_MAX_INFO_KEY + 1> key{};
    std::array<char, MPI_MAX_INFO_VAL + 1> value{};
    int flag = 0;
    check_host(PMPI_Info_get_nthkey(info, index, key.data()));
    check_host(PMPI_Info_get(info, key.data(), MPI_MAX_INFO_VAL, value.data(), &flag));
    entries[key.data()] = value.data();
  }
  return entries;
}

MPI_Aint parse_alignment(std::string_view text) {
  constexpr std::uint64_t greatest = std::uint64_t{1} << 40;
  std::uint64_t value = 0;
  const bool is_whole = std::from_chars(text.begin(), text.end(), value).ptr == text.end();
  return is_whole && std::has_single_bit(value) && value <= greatest ? static_cast<MPI_Aint>(value)
                                                                     : 0;
}

}  // namespace

MemoryHints MemoryHints::of(MPI_Info info) {
  MemoryHints hints;
  for (const auto& [key, value] : entries_of(info)) {
    if (key == alignment_key) hints.alignment = parse_alignment(value);
    if (key == noncontiguous_key) hints.is_noncontiguous = value == "true";
    if (key == "oriel_dataplane_memory") hints.is_for_dataplane = value == "on";
  }
  return hints;
}

void refuse_alignment() {
  refuse(MPI_ERR_INFO_VALUE, "mpi_minimum_memory_alignment must be a power of two, up to 2^40");
}

MPI_Aint page_size() noexcept { return ::getpagesize(); }

Hints::Hints(MPI_Info info, int flavour)
    : values_{{"no_locks", "false"},
              {"accumulate_ordering", "rar,raw,war,waw"},
              {"accumulate_ops", "same_op_no_op"},
              {"same_size", "false"},
              {"same_disp_unit", "false"}} {
  if (flavour == MPI_WIN_FLAVOR_SHARED) values_[noncontiguous_key] = "false";
  const bool allocates = flavour == MPI_WIN_FLAVOR_SHARED || flavour == MPI_WIN_FLAVOR_ALLOCATE;
  for (const auto& [key, value] : entries_of(info)) {
    if (values_.contains(key) || key.starts_with(own_prefix) || (allocates && key == alignment_key))
      values_[key] = value;
  }
}

void Hints::update(MPI_Info info) {
  for (const auto& [key, value] : entries_of(info)) {
    const bool is_fixed = key.starts_with(own_prefix) || key == alignment_key;
    if (values_.contains(key) && !is_fixed) values_[key] = value;
  }
}

MPI_Info Hints::as_info() const {
  MPI_Info info = MPI_INFO_NULL;
  check_host(PMPI_Info_create(&info));
  for (const auto& [key, value] : values_)
    check_host(PMPI_Info_set(info, key.c_str(), value.c_str()));
  return info;
}

std::vector<std::string> Hints::options() const {
  std::vector<std::string> options;
  for (const auto& [key, value] : values_) {
    if (key.starts_with(own_prefix)) options.push_back(key.substr(own_prefix.size()) + '=' + value);
  }
  return options;
}

}  // namespace oriel::mpi
