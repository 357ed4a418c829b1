"""Tables, images and texts."""
