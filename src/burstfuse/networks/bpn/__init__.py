"""Basis prediction networks (Xia et al., 2020)."""
