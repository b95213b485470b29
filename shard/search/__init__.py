"""Finding the best documents of a segment."""
