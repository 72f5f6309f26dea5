"""The five stages. Each takes the one before it and a folder of its own, and returns what it found."""
