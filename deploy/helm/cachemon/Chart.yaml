apiVersion: v2
name: cachemon
description: An always-on cache-miss profiler on every node
version: 0.1.0
appVersion: 0.1.0
# For appArmorProfile, and for containers that stop in order.
kubeVersion: ">=1.30.0-0"
