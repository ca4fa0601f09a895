// All of Oriel's C++ API.
#pragma once

#if __cplusplus < 202002L
#error "Oriel needs C++20: compile with -std=c++20, or use <oriel/oriel.h>"
#endif

#include <oriel/allocation.hpp>
#include <oriel/completion_queue.hpp>
#include <oriel/counters.hpp>
#include <oriel/epoch.hpp>
#include <oriel/error.hpp>
#include <oriel/group.hpp>
#include <oriel/layout.hpp>
#include <oriel/node.hpp>
#include <oriel/reducer.hpp>
#include <oriel/registration.hpp>
#include <oriel/request.hpp>
#include <oriel/types.hpp>
#include <oriel/window.hpp>
#include <oriel/window_options.hpp>
