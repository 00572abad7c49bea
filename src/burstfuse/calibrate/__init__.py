"""What is measured about the sensor, the lens and the light."""
