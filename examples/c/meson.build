tickets = executable('tickets', 'tickets.c', dependencies: oriel_dep)
