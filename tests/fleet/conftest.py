"""Tests beside a fleet's own tools: Helm, Kubernetes, rpmbuild, Prometheus 3 and ClickHouse."""
from host_fixtures import host, shared_host  # noqa: F401
