"""Where frames come from, and drawing on them."""
