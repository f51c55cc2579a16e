"""What all protocols share: the application, its guard, its limits and its streams."""
