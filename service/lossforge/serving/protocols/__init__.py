"""A module or package for each protocol: its routes, and a codec that turns a request into a reply."""
