"""`hf:` models: Hugging Face transformers, run in this process or on a Ray cluster."""
