"""The parts that convolutional models are built from. Feature maps are (height, width, channels, batch)."""
