"""What a concrete array can do: show its contents, and share them with other libraries."""
