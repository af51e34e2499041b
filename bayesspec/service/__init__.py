"""The HTTP service: an app in front of worker processes that can be stopped."""
