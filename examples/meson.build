tour = executable('tour', 'tour.cpp', dependencies: oriel_dep)
word_count = executable('word_count', 'word_count.cpp', dependencies: oriel_dep)
subdir('c')
