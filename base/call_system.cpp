#include "base/call_system.hpp"

#include <filesystem>
#include <oriel/error.hpp>

namespace oriel::base {

void rethrow_as_error() {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    throw_heap_full();
  } catch (const std::length_error&) {
    throw_heap_full();
  } catch (const std::filesystem::filesystem_error& error) {
    const std::error_code cause = error.code();
    const bool is_limit = cause == std::errc::not_enough_memory ||
                          cause == std::errc::too_many_files_open ||
                          cause == std::errc::too_many_files_open_in_system;
    throw Error(is_limit ? Errc::out_of_memory : Errc::bad_option, error.what());
  }
}

}  // namespace oriel::base
