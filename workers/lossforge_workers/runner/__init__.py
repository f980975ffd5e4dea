"""A worker: it claims jobs, and runs each in a child process under a lease."""
