"""The guessing: where a table lies in a file, and what schema each of its columns has."""
