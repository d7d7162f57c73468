"""Reads recorded runs back: finds, replays, forks, proves, exports and imports them."""
