"""Finding the answer in a model's text, whatever its shape."""
