"""Model-agnostic scenes, layouts and charts, and the stream that sends frames to the canvas."""
