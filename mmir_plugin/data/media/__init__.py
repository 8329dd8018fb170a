"""Images and video: reading, resizing, drawing and writing."""
