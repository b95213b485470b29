"""From text to numbered terms."""
