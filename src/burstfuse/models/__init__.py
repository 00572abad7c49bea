"""Models: each turns a window of a cloud of samples into pixels."""
