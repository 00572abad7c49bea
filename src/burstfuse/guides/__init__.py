"""Small, smooth stand-ins for frames, on which they are aligned and compared. No output pixel is made from them."""
