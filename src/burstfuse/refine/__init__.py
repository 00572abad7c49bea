"""What only aligned frames tell: the black level, the light, stripes and the sensor's pattern."""
