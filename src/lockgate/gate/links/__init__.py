"""Makes the images and links in a hijacked model's text inert, since their addresses can carry data away."""
