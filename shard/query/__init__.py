"""From what a user asks to what kernels score."""
