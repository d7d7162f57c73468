"""Commands that serve, check and maintain an installation."""
