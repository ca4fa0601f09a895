#include "api/c/boundary.hpp"

#include <fmt/core.h>

#include <array>
#include <cstdio>

#include "base/error.hpp"
#include "dataplane/messaging/requests.hpp"
#include "datatype/reduction.hpp"

namespace oriel::c {
namespace {

// The C constants have the same values as the C++ enumerators. tests/c checks each one.
static_assert(ORIEL_LINK_FAILED == static_cast<int>(Errc::link_failed));
static_assert(ORIEL_LOCATED_DOUBLE_DOUBLE == datatype::element_count - 1);
static_assert(ORIEL_MAX_LOC == datatype::reduction_count - 1);
static_assert(ORIEL_ANY_SOURCE == any_source && ORIEL_ANY_TAG == any_tag);

// Of a fixed size, so that running out of memory can be reported too.
thread_local std::array<char, 1024> last_error;

int set_last_error(int code, const char* message) noexcept {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return code;
}

}  // namespace

// Any exception other than one of Oriel's errors means that memory or another resource ran out.
int record_exception(oriel_status* status, std::size_t* index) noexcept {
  try {
    throw;
  } catch (const dataplane::RequestError& error) {
    if (error.code() == Errc::truncated) report(error.status, status);
    if (index != nullptr && error.index) *index = *error.index;
    return set_last_error(error.code().value(), error.what());
  } catch (const Error& error) {
    const bool is_ours = error.code().category() == error_category();
    return set_last_error(is_ours ? error.code().value() : ORIEL_OUT_OF_MEMORY, error.what());
  } catch (const std::exception& error) {
    return set_last_error(ORIEL_OUT_OF_MEMORY, error.what());
  }
}

void refuse_null(const char* name) {
  throw Error(Errc::invalid_argument, fmt::format("{} is a null pointer", name));
}

void refuse_constant(const char* name, int value) {
  throw Error(Errc::invalid_argument,
              fmt::format("{} is no {}; pass one of the constants in oriel.h", value, name));
}

void refuse_fraction(std::size_t size, detail::Element element) {
  throw Error(Errc::invalid_argument,
              fmt::format("{} bytes are not a whole number of elements of {}; give sizes in bytes",
                          size, datatype::size_of(element)));
}

}  // namespace oriel::c

const char* oriel_last_error() { return oriel::c::last_error.data(); }

const char* oriel_error_text(int error) {
  return error == ORIEL_OK ? "success" : oriel::words_for(static_cast<oriel::Errc>(error));
}

const char* oriel_version() { return oriel::version(); }
