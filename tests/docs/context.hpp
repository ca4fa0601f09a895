// What the fragments of C++ in the docs take for granted.
#pragma once

#include <poll.h>

#include <array>
#include <cstring>
#include <oriel/oriel.hpp>
#include <thread>
#include <vector>

extern oriel::Node node;
extern oriel::Group world;
extern oriel::Window<std::uint64_t> window;
extern oriel::Epoch<std::uint64_t> epoch;
extern oriel::Rank left, right;
extern std::vector<oriel::Rank> origins, targets;
extern std::vector<std::uint64_t> in, values;
extern std::uint64_t value;
extern std::size_t rows, columns;
extern int steps;

struct State {
  int step = 0;
};
void advance(oriel::Group& group, State& state);
void restore_invariants(oriel::Epoch<std::uint64_t>& repair);
void handle(const oriel::Completed& completed);
