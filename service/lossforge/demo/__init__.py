"""What `lossforge demo` is made of: a private service, and two questions about real flights."""
