"""What only aligned frames tell about the sensor and the light."""
