"""What the service does that touches more than one part: ingest, submit, publish, notify and sweep."""
