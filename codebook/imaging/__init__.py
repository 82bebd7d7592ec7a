"""Pictures, the windows cut from them, and boxes."""
