"""Follows detections from frame to frame. It takes pictures and detections, and runs no network."""
