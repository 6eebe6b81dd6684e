apiVersion: v2
name: smolder
description: A continuous eBPF profiler on every node, which keeps a history and pushes to Pyroscope
type: application
version: 0.1.0
appVersion: 0.1.0
