"""What every other package shares: plain values, protocols, and the few local files of settings and pins."""
