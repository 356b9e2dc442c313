"""The lint run: discovery, config, suppression, cache and fixing."""
