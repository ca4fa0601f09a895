# Jobs that other launchers start, and the key files that they are given.
