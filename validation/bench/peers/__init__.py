"""Other libraries, timed on the same rows. Each is imported only in a process of its own."""
