#include "hints.hpp"

#include <array>
#include <string_view>

#include "errors.hpp"

namespace oriel::mpi {
namespace {

constexpr std::string_view own_prefix = "oriel_";

std::map<std::string, std::string> entries_of(MPI_Info info) {
  std::map<std::string, std::string> entries;
  int count = 0;
  if (info != MPI_INFO_NULL) check_host(PMPI_Info_get_nkeys(info, &count));
  for (int index = 0; index < count; ++index) {
    std::array<char, MPI_MAX_INFO_KEY + 1> key{};
    std::array<char, MPI_MAX_INFO_VAL + 1> value{};
    int is_there = 0;
    check_host(PMPI_Info_get_nthkey(info, index, key.data()));
    check_host(PMPI_Info_get(info, key.data(), MPI_MAX_INFO_VAL, value.data(), &is_there));
    entries[key.data()] = value.data();
  }
  return entries;
}

}  // namespace

Hints::Hints(MPI_Info info, int flavour)
    : values_{{"no_locks", "false"},
              {"accumulate_ordering", "rar,raw,war,waw"},
              {"accumulate_ops", "same_op_no_op"},
              {"same_size", "false"},
              {"same_disp_unit", "false"}} {
  if (flavour == MPI_WIN_FLAVOR_SHARED) values_["alloc_shared_noncontig"] = "false";
  for (const auto& [key, value] : entries_of(info)) {
    if (values_.contains(key) || key.starts_with(own_prefix)) values_[key] = value;
  }
}

void Hints::update(MPI_Info info) {
  for (const auto& [key, value] : entries_of(info)) {
    if (values_.contains(key) && !key.starts_with(own_prefix)) values_[key] = value;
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
