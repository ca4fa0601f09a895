# Jobs in which a peer dies, is stopped or is cut off.
