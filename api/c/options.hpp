// Options as C gives them: a null-terminated list of "name=value" strings.
#pragma once

#include <cstddef>
#include <oriel/node.hpp>
#include <oriel/window_options.hpp>
#include <string_view>

namespace oriel::c {

// Each throws `bad_option` for an unknown name or a value of the wrong kind. Ranges are left to the
// calls that take the options.

Options node_options(const char* const* list);
WindowOptions window_options(const char* const* list);
std::size_t value_of(WindowOptions options, std::string_view name);

}  // namespace oriel::c
