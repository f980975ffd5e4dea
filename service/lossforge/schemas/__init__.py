"""Types shared by the API, the client and the workers. Importing them loads no numerical library."""
