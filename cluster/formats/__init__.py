"""Files and Python objects in; runs out."""
