"""What the templates show, worked out and worded."""
