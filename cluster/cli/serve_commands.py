"""Which commands run a service?"""

COMMANDS = []
