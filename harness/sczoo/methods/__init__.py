"""What a method is: its folder, manifest, build context and weights."""
