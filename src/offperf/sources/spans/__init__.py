"""Things that start and end, such as system calls, lock waits and function calls, found by pairing their edges."""
