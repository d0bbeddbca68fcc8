"""Finding the answer in a model's text, in any state format."""
