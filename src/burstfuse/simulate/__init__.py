"""Simulated bursts."""
