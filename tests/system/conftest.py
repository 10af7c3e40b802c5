"""System tests: the real daemon, kernel and database."""
from host_fixtures import host, screen, shared_host, trial  # noqa: F401
