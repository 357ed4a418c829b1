"""Images, whose dimensions are a window, the background around it, and the fine detail."""
