"""Back ends and their devices, and which of them an array lies on."""
