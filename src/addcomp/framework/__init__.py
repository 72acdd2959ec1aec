"""Model selection in ``Y = s + sigma P eps``, for any known matrix P."""
