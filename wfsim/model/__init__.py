"""The vocabulary that every other package shares. Reads no user file and no environment."""
