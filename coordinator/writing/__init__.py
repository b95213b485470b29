"""How documents get into segments, and segments into commits."""
