"""A debate in the shapes that other programs take."""
