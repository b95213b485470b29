"""Which files make up the index now, and which may be removed?"""
