"""Plug-ins for agent frameworks, one module each. A module imports its framework, so each is an extra."""
