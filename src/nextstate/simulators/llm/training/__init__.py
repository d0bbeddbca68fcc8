"""Exporting prompts with their right answers, for fine-tuning."""
