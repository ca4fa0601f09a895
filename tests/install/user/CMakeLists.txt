# A user's project, which finds an installed Oriel.
cmake_minimum_required(VERSION 3.16)
project(word_count CXX)
find_package(oriel 0.1 REQUIRED)
add_executable(word_count word_count.cpp)
target_link_libraries(word_count PRIVATE oriel::oriel)
file(GENERATE OUTPUT command CONTENT $<TARGET_FILE:oriel::command>)
