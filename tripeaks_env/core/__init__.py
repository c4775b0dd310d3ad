"""The game itself, on plain integers. The same functions run as Python and compiled."""
