"""HTTP plumbing shared by the service and the bundle server: errors, request bodies, logs and metrics."""
