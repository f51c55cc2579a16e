"""What all providers' adapters share, so that each is only its wire format."""
