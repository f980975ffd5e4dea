"""What any process needs from its machine and its libraries. Nothing here knows about models."""
