"""Loopback stand-ins for clouds, for faults, speed and APIs that have no emulator."""
