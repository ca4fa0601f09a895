# Jobs that contend for locks.
