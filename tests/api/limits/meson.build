# Jobs that run into the system's limits on threads, memory and file size.
