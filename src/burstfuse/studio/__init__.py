"""Faces for those who use no terminal: a page in the browser, and a button in darktable."""
