"""A module for each part of the viewer. Its `PAGES` maps addresses to the functions that answer them."""
