# A user's project, which has Oriel as a subproject.
project('word_count', 'cpp', default_options: ['cpp_std=c++20'])
executable('word_count', 'word_count.cpp', dependencies: dependency('oriel', fallback: 'oriel'))
