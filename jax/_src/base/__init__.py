"""What every layer needs: errors, caches, locks, masks and source locations."""
